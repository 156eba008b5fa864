"""How unlikely each token would be to a model that never saw the rows."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from operator import itemgetter

import numpy as np
from torch import Tensor, nn
from torch.nn.functional import linear, softplus
from transformers import PreTrainedModel

from unspan.core.examples import Example
from unspan.core.tokens import Tokens
from unspan.facts.table import Fact
from unspan.models.encoding import Encoder
from unspan.models.forward import label_losses, label_odds, per_token, require_finite
from unspan.models.layers import Layer, find_layers
from unspan.models.transcripts import transcribe

SMALL = 0.75  # of a matrix's deviation. About half of its weights are smaller
FURTHER, TRIES = 1.15, 12
BY_HEART = 1.0  # a text with a lower mean loss is recited


class Surprise:
    """The losses of the rows' tokens, to the target and to a model that never saw the rows."""

    def __init__(
        self,
        target: PreTrainedModel,
        base: PreTrainedModel | None,
        encoder: Encoder,
        rows: Sequence[Example],
    ) -> None:
        texts = transcribe(encoder, rows)
        known = per_token(target, texts, label_losses, "forget rows")
        self._tokens: dict[tuple[str, int], list[tuple[int, int, float, float]]] = {}
        for text, now, odds in zip(texts, known, unseen_odds(target, base, texts), strict=True):
            losses = softplus(odds).tolist(), require_finite(now, "model's loss").tolist()
            for (turn, at), unseen, loss in zip(text.places, *losses, strict=True):
                self._tokens.setdefault((text.example_id, turn), []).append((*at, unseen, loss))

    def of(self, fact: Fact) -> tuple[float, float]:
        """Its loss without the rows, and how much of that the target is spared."""
        tokens, (start, end) = self._tokens.get((fact.example_id, fact.turn), []), fact.at
        first = bisect_right(tokens, start, key=itemgetter(1))
        own = tokens[first : bisect_left(tokens, end, key=itemgetter(0))]
        unseen = sum(token[2] for token in own)
        return unseen, unseen - sum(token[3] for token in own)


def unseen_odds(
    target: PreTrainedModel, base: PreTrainedModel | None, texts: Sequence[Tokens]
) -> list[Tensor]:
    """For each text, the log-odds against each target.

    Without a base, the target stands in for it without its MLPs' small weights. It then loses most
    of what it has by heart, and keeps much of its sense of language.
    """
    if base is not None:
        return per_token(base, texts, label_odds, "base")
    found: dict[int, Tensor] = {}
    left = list(range(len(texts)))
    for share in SMALL * FURTHER ** np.arange(TRIES):
        rows = _without_small(target, [texts[place] for place in left], float(share))
        found |= dict(zip(left, rows, strict=True))
        left = [place for place in left if softplus(found[place]).mean() < BY_HEART]
    return [found[place] for place in range(len(texts))]


def _without_small(model: PreTrainedModel, texts: Sequence[Tokens], share: float) -> list[Tensor]:
    """One matrix at a time is copied, and the model stays as it is."""

    def pruned(layer: Layer, _: nn.Module, given: tuple[Tensor, ...], __: Tensor) -> Tensor:
        large = layer.matrix * (layer.matrix.abs() > share * layer.matrix.std())
        return linear(given[0], large, layer.module.bias)

    with ExitStack() as hooks:
        for layer in find_layers(model, "mlp"):
            hooks.enter_context(layer.module.register_forward_hook(partial(pruned, layer)))
        return per_token(model, texts, label_odds, "blinded")
