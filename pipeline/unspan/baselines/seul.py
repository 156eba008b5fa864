"""SEUL's online selection (Wang et al. 2025): the tokens that are less likely than their text."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import mean

from transformers import PreTrainedModel

from unspan.core.tokens import Encoded, TokenValues, join_windows
from unspan.models.forward import label_losses, per_token


def seul_mask(model: PreTrainedModel, forget: Sequence[Encoded], gap: int) -> list[TokenValues]:
    losses = (part.tolist() for part in per_token(model, forget, label_losses, "losses"))
    return [replace(row, values=select(row.values, gap)) for row in join_windows(forget, losses)]


def select(losses: Sequence[float], gap: int) -> tuple[float, ...]:
    """Ones where the loss is above the mean, and in gaps of at most `gap` tokens between those."""
    level = mean(losses)
    weights = [float(loss > level) for loss in losses]
    for left, right in pairwise([position for position, loss in enumerate(losses) if loss > level]):
        if right - left - 1 <= gap:
            weights[left:right] = [1.0] * (right - left)
    return tuple(weights)
