"""Negative preference optimization: ascent that fades as a text or a token is forgotten."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import NonNegativeFloat, PositiveFloat

from unspan.objectives.base import Objective, TokenObjective

if TYPE_CHECKING:
    from torch import Tensor

    from unspan.training.job import ForgetText


class Npo(Objective, name="npo"):
    """NPO on the text as a whole (Zhang et al. 2024)."""

    beta: PositiveFloat = 0.1

    def loss(self, text: ForgetText) -> Tensor:
        return npo_loss((text.weights * (text.losses - text.losses_before)).sum(), self.beta)


class TokenNpo(TokenObjective, name="token_npo"):
    """NPO on each token by itself. On a mask of spans, this is the paper's SPAN-NPO."""

    beta: PositiveFloat = 0.1

    def loss(self, text: ForgetText) -> Tensor:
        return (text.weights * npo_loss(text.losses - text.losses_before, self.beta)).sum()


class SimNpo(Objective, name="simnpo"):
    """NPO on the mean loss, without the model before unlearning (Fan et al. 2024)."""

    beta: PositiveFloat = 0.1
    delta: NonNegativeFloat = 0.0

    def loss(self, text: ForgetText) -> Tensor:
        mean = (text.weights * text.losses).sum() / text.weights.sum()
        return npo_loss(mean - self.delta, self.beta)


def npo_loss(rise: Tensor, beta: float) -> Tensor:
    """From how far a loss has risen."""
    from torch.nn.functional import logsigmoid

    return -2 / beta * logsigmoid(beta * rise)
