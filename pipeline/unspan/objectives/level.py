"""Take each token to the loss that it would have if it were never seen.

That loss is the token's level. unseen_text.py estimates how losses are distributed on text that
the model never saw, and the mask's order decides which token gets which.
"""

from __future__ import annotations

from collections.abc import Sequence
from statistics import fmean
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from numpy.typing import NDArray
from pydantic import NonNegativeFloat, PositiveFloat

from unspan.core.history import History
from unspan.core.tokens import SELECTED_FROM
from unspan.objectives.base import Objective

if TYPE_CHECKING:
    from torch import Tensor

    from unspan.models.footprint import Footprint
    from unspan.training.job import Job
    from unspan.training.terms import Prediction, StepTerms


LOWEST_LOSS = 0.02  # the log-odds of a loss near 0 would have no floor
LEAST_SHARE = 0.25  # of a text's term that its selected tokens make up
RANK_ERROR = 0.1  # how far off a token's rank may be, as a share of its text


class Level(Objective, name="level"):
    """A Huber loss on the log-odds, which keep their gradient where a token is memorised."""

    depth: PositiveFloat = 1.0  # multiplies every level
    tolerance: NonNegativeFloat = 1.0  # it stops once an epoch's mean term is below this

    strength: ClassVar[str] = "depth"

    def prepare(self, job: Job) -> StepTerms:
        from torch.nn.functional import smooth_l1_loss

        from unspan.models.batches import to_device
        from unspan.models.calls import autocast
        from unspan.models.forward import odds_against
        from unspan.objectives.unseen_text import unseen_losses
        from unspan.training.terms import Term

        with autocast(job.model, job.settings.compute_dtype):
            unseen = self.depth * smoothed(
                unseen_losses(job.model, job.forget, job.retain, job.seed)
            )
        print(f"Aiming at a mean loss of {unseen.mean():.2f} on the forget texts.", flush=True)
        goals = [
            goal_odds(levels(mask, unseen), losses.numpy())
            for mask, losses in zip(job.masks, job.forget_losses, strict=True)
        ]
        weights = list(map(token_weights, job.masks))

        def terms(_: int, indices: list[int]) -> list[Term]:
            chosen = job.masked(indices)
            count = sum(len(job.masks[index]) for index in chosen)

            def loss(seen: Prediction) -> Tensor:
                now = odds_against(seen.log_probs[seen.predictor_of], seen.labels)
                goal, weight = (
                    to_device(np.concatenate([rows[chosen[p]] for p in seen.texts]), now.device)
                    for rows in (goals, weights)
                )
                gaps = smooth_l1_loss(now, goal.to(now.dtype), reduction="none")
                return (weight.to(now.dtype) * gaps).sum() / count

            return [Term("forget", [job.forget[index] for index in chosen], loss)]

        return terms

    def is_done(self, epoch: History) -> bool | None:
        if not self.tolerance:
            return None
        return fmean(step["forget"] for step in epoch if "forget" in step) < self.tolerance

    def memory(self, size: Footprint) -> float:
        """Log-odds take two more copies of the logits."""
        return 2 * size.logits * size.targets

    @classmethod
    def training_defaults(cls, lr: float, epochs: int) -> dict[str, float]:
        """It cannot overshoot, so it takes more of each."""
        return {"lr": 2 * lr, "epochs": 12 * epochs // 5, "retain_weight": 2.0}


def smoothed(quantiles: NDArray[np.float64]) -> NDArray[np.float64]:
    """No mask orders tokens exactly, so none gets the extremes. The mean stays."""
    from scipy.ndimage import gaussian_filter1d

    return np.asarray(gaussian_filter1d(quantiles, RANK_ERROR * len(quantiles)), np.float64)


def levels(weights: Sequence[float], unseen: NDArray[np.float64]) -> NDArray[np.float64]:
    """Assign the ascending losses in `unseen` to a text's tokens, in the order of their weights.

    Tokens of equal weight share their part of the losses evenly, so any mask gives the same mean.
    """
    from scipy.stats import rankdata

    start = (rankdata(weights, "min") - 1) / len(weights)
    end = rankdata(weights, "max") / len(weights)
    shares, sums = np.linspace(0, 1, len(unseen) + 1), np.cumsum([0, *unseen]) / len(unseen)
    totals = np.interp(end, shares, sums) - np.interp(start, shares, sums)
    return np.asarray(totals / (end - start), np.float64)


def token_weights(weights: Sequence[float]) -> NDArray[np.float64]:
    """Each token's weight in the term. A run must not stop while a short span is still known."""
    selected = np.array(weights) >= SELECTED_FROM
    if not 0 < (share := float(selected.mean())) < LEAST_SHARE:
        return np.ones(len(weights))
    return np.where(selected, LEAST_SHARE / share, (1 - LEAST_SHARE) / (1 - share))


def goal_odds(level: NDArray[np.float64], before: NDArray[np.floating]) -> NDArray[np.float64]:
    """Never below a token's loss before, or the run would teach the text."""
    loss = np.maximum(level, before).clip(LOWEST_LOSS)
    odds: NDArray[np.float64] = loss + np.log(-np.expm1(-loss))
    return odds
