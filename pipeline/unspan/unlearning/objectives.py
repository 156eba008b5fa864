"""Forget objectives.

Each takes one example's token losses, those of the model before unlearning, and its mask, all
(tokens,), and returns that example's share of a sum. `divisor` turns the step's sum into a mean.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from torch import Tensor
from torch.nn.functional import logsigmoid

from unspan.unlearning.settings import UnlearnSettings


def ga(losses: Tensor, _: Tensor, weights: Tensor, settings: UnlearnSettings) -> Tensor:
    return -(weights * losses).sum()


def npo(losses: Tensor, before: Tensor, weights: Tensor, settings: UnlearnSettings) -> Tensor:
    return _npo_link((weights * (losses - before)).sum(), settings.beta)


def token_npo(losses: Tensor, before: Tensor, weights: Tensor, settings: UnlearnSettings) -> Tensor:
    return (weights * _npo_link(losses - before, settings.beta)).sum()


def simnpo(losses: Tensor, _: Tensor, weights: Tensor, settings: UnlearnSettings) -> Tensor:
    return _npo_link((weights * losses).sum() / weights.sum() - settings.delta, settings.beta)


def wga(losses: Tensor, _: Tensor, weights: Tensor, settings: UnlearnSettings) -> Tensor:
    confidence = (-settings.alpha * losses.detach()).exp()  # p^α
    return -(weights * confidence * losses).sum()


def wtnpo(losses: Tensor, before: Tensor, weights: Tensor, settings: UnlearnSettings) -> Tensor:
    # 2p^β / (p^β + p⁰^β), in a form that does not become 0/0 for an unlikely token.
    unforgotten = 2 * (settings.beta * (before - losses.detach())).sigmoid()
    return wga(losses, before, weights * unforgotten, settings)


def _npo_link(rise: Tensor, beta: float) -> Tensor:
    return -2 / beta * logsigmoid(beta * rise)


@dataclass(frozen=True)
class Objective:
    term: Callable[[Tensor, Tensor, Tensor, UnlearnSettings], Tensor]
    per_token: bool  # a sum over tokens, which `reduction: mean` may average


OBJECTIVES = {
    "ga": Objective(ga, per_token=True),
    "npo": Objective(npo, per_token=False),
    "token_npo": Objective(token_npo, per_token=True),
    "simnpo": Objective(simnpo, per_token=False),
    "wga": Objective(wga, per_token=True),
    "wtnpo": Objective(wtnpo, per_token=True),
}


def divisor(masks: Sequence[Sequence[float]], settings: UnlearnSettings) -> float:
    """For a whole step's masks, none of them empty."""
    if OBJECTIVES[settings.objective].per_token and settings.reduction == "mean":
        return sum(map(sum, masks))
    return len(masks)
