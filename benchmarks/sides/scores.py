"""Token scores, against one forward pass over the same text. The two have no result in common."""

import torch

from benchmarks.workload import Clock, Workload, next_token_logits, padded
from unspan.masks.influence.scores import token_scores
from unspan.models.layers import find_layers

ROWS = 16


def ours(clock: Clock) -> None:
    work = Workload()
    model = work.model(eager=True)
    weights = (named for layer in find_layers(model, "mlp") for named in layer.parameters().items())
    direction = {name: torch.randn_like(weight) for name, weight in weights}
    with clock.running():
        token_scores(model, direction, work.forget + work.retain)


@torch.no_grad()
def baseline(clock: Clock) -> None:
    """In batches of like length, and without a loss."""
    work = Workload()
    model, texts = work.model(), sorted(work.forget + work.retain, key=lambda text: len(text.ids))
    with clock.running():
        for start in range(0, len(texts), ROWS):
            next_token_logits(model, padded(texts[start : start + ROWS]))


def disagreement(ours: None, theirs: None) -> dict[str, float]:
    return {}
