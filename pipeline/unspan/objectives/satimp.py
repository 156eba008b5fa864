"""SatImp (Yang et al. 2025): ascent on the tokens that are likely, and yet not certain."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import NonNegativeFloat, PositiveFloat

from unspan.objectives.ascent import weighted_ascent
from unspan.objectives.base import TokenObjective

if TYPE_CHECKING:
    from torch import Tensor

    from unspan.training.job import ForgetText


class SatImp(TokenObjective, name="satimp"):
    beta1: NonNegativeFloat = 5.0  # the power of p
    beta2: NonNegativeFloat = 1.0  # the power of 1 − p
    scale: PositiveFloat = 0.1

    def loss(self, text: ForgetText) -> Tensor:
        doubt = (-(-text.losses.detach()).expm1()).clamp_min(0) ** self.beta2
        return self.scale * weighted_ascent(text.losses, text.weights * doubt, self.beta1)
