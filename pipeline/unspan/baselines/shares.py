"""Masks that take a given share of each text: at random, or where the model is least sure."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from torch import Tensor
from transformers import PreTrainedModel

from unspan.core.seeds import generator
from unspan.core.tokens import Encoded, TokenValues, filled, join_windows
from unspan.models.batches import Batch
from unspan.models.forward import per_token


def random_mask(forget: Sequence[Encoded], share: float, seed: int) -> list[TokenValues]:
    mask = []
    for row in filled(forget, 0):
        draws = generator("random mask", seed, row.example_id).random(len(row.ranges))
        mask.append(replace(row, values=top_share(draws.tolist(), share)))
    return mask


def entropy_mask(
    model: PreTrainedModel, forget: Sequence[Encoded], share: float
) -> list[TokenValues]:
    values = (part.tolist() for part in per_token(model, forget, entropies, "entropies"))
    return [
        replace(row, values=top_share(row.values, share)) for row in join_windows(forget, values)
    ]


def entropies(logits: Tensor, batch: Batch) -> Tensor:
    """(targets,): of the distribution that each target is predicted from."""
    log_probabilities = logits.log_softmax(-1)
    return -(log_probabilities.exp() * log_probabilities).sum(-1)[batch.site_of]


def top_share(values: Sequence[float], share: float) -> tuple[float, ...]:
    """Ones on the largest values: the nearest whole number of them, and at least one."""
    count = max(1, int(share * len(values) + 0.5))
    chosen = set(np.argsort(np.negative(values), kind="stable")[:count].tolist())
    return tuple(float(position in chosen) for position in range(len(values)))
