"""Each token's log-odds against it, with random noise on the MLP weights.

A memorised token has no gradient to speak of, but what rests on few examples breaks first.
"""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus
from transformers import PreTrainedModel

from unspan.core.seeds import generator
from unspan.core.tokens import Tokens
from unspan.fragility.settings import FragilitySettings
from unspan.influence.gradients import require_finite
from unspan.influence.layers import find_layers
from unspan.models.batches import Batch, send
from unspan.models.forward import autocast, odds_against, per_token

SIZES = (0.02, 2.0)  # the noise's deviation is sought between these shares of a matrix's own
HALVINGS = 6
PROBE_TOKENS = 1024


def fragilities(
    model: PreTrainedModel, texts: Sequence[Tokens], settings: FragilitySettings, seed: int
) -> list[Tensor]:
    """For each text, (targets,): the mean over the draws."""

    def read(chosen: Sequence[Tokens], size: float, draw: int) -> list[Tensor]:
        with autocast(model, settings.compute_dtype):
            return per_token(model, chosen, _odds, "noise", perturbed(model, size, seed, draw))

    probe = _probe(texts, seed)
    size = noise_size(
        lambda size: float(softplus(torch.cat(read(probe, size, 0))).mean()), settings.damage
    )
    draws = [read(texts, size, draw) for draw in range(settings.draws)]
    means = (torch.stack(rows).mean(0) for rows in zip(*draws, strict=True))
    return [require_finite(row, "fragility of a token") for row in means]


def noise_size(loss_at: Callable[[float], float], damage: float) -> float:
    """The size at which the mean loss has risen by `damage`. Models differ tenfold in that."""
    (low, high), goal = SIZES, loss_at(0) + damage
    for _ in range(HALVINGS):
        middle = (low * high) ** 0.5
        low, high = (middle, high) if loss_at(middle) < goal else (low, middle)
    return float((low * high) ** 0.5)


@torch.no_grad()
def perturbed(model: PreTrainedModel, size: float, seed: int, draw: int) -> dict[str, Tensor]:
    """Copies of the MLP matrices. The noise is drawn on the host, so no device changes it."""
    copies = {}
    for layer in find_layers(model, "mlp") if size else ():
        weight, rng = layer.module.weight, generator("noise", seed, draw, layer.name)
        noise = send(rng.standard_normal(weight.shape, np.float32), weight.device)
        copies[f"{layer.name}.weight"] = weight + size * weight.std() * noise
    return copies


def _odds(logits: Tensor, batch: Batch) -> Tensor:
    return odds_against(logits[batch.site_of], batch.labels)


def _probe(texts: Sequence[Tokens], seed: int) -> list[Tokens]:
    order = generator("noise probe", seed).permutation(len(texts))
    reached = np.cumsum([len(texts[index].targets) for index in order])
    return [texts[index] for index in order[: np.searchsorted(reached, PROBE_TOKENS) + 1]]
