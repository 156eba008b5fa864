"""Gradient ascent, and the forms that weigh each token by how well it is still known."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import NonNegativeFloat, PositiveFloat

from unspan.objectives.base import TokenObjective

if TYPE_CHECKING:
    from torch import Tensor

    from unspan.training.job import ForgetText


class Ga(TokenObjective, name="ga"):
    def loss(self, text: ForgetText) -> Tensor:
        return -(text.weights * text.losses).sum()


class Wga(TokenObjective, name="wga"):
    """Weighted gradient ascent (Wang et al. 2025)."""

    alpha: NonNegativeFloat = 1.5

    def loss(self, text: ForgetText) -> Tensor:
        return weighted_ascent(text.losses, text.weights, self.alpha)


class Wtnpo(TokenObjective, name="wtnpo"):
    """WGA times token-wise NPO's weight (Wang et al. 2025)."""

    beta: PositiveFloat = 0.1
    alpha: NonNegativeFloat = 1.5

    def loss(self, text: ForgetText) -> Tensor:
        # 2p^β / (p^β + p⁰^β), in a form that does not become 0/0 for an unlikely token.
        unforgotten = 2 * (self.beta * (text.losses_before - text.losses.detach())).sigmoid()
        return weighted_ascent(text.losses, text.weights * unforgotten, self.alpha)


def weighted_ascent(losses: Tensor, weights: Tensor, alpha: float) -> Tensor:
    confidence = (-alpha * losses.detach()).exp()  # p^α
    return -(weights * confidence * losses).sum()
