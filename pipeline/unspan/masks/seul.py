"""SEUL's online selection (Wang et al. 2025): the tokens that are less likely than their text."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import mean
from typing import TYPE_CHECKING

from pydantic import NonNegativeInt

from unspan.core.tokens import TokenValues
from unspan.masks.base import Mask

if TYPE_CHECKING:
    from unspan.masks.inputs import MaskInputs


class Seul(Mask, name="seul"):
    gap: NonNegativeInt = 2

    def weights(self, inputs: MaskInputs) -> list[TokenValues]:
        rows = inputs.forget.with_values(inputs.losses(inputs.forget))
        return [replace(row, values=select(row.values, self.gap)) for row in rows]


def select(losses: Sequence[float], gap: int) -> tuple[float, ...]:
    """Ones where the loss is above the mean, and in gaps of at most `gap` tokens between those."""
    level = mean(losses)
    weights = [float(loss > level) for loss in losses]
    for left, right in pairwise([position for position, loss in enumerate(losses) if loss > level]):
        if right - left - 1 <= gap:
            weights[left:right] = [1.0] * (right - left)
    return tuple(weights)
