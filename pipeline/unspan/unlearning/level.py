"""The `level` objective: take each token to the loss that it would have if it were never seen."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d
from scipy.stats import rankdata
from torch import Tensor
from torch.nn.functional import smooth_l1_loss
from transformers import PreTrainedModel

from unspan.core.tokens import SELECTED_FROM, Encoded
from unspan.models.batches import send
from unspan.models.forward import autocast, label_losses, odds_against, per_token
from unspan.training.terms import Prediction, Term
from unspan.unlearning.settings import RunSettings
from unspan.unlearning.unseen import unseen_losses

LOWEST_LOSS = 0.02  # the log-odds of a loss near 0 would have no floor
LEAST_SHARE = 0.25  # of a text's term that its selected tokens make up
DOUBT = 0.1  # how far off a token's rank may be, as a share of its text


def level_term(
    model: PreTrainedModel,
    forget: Sequence[Encoded],
    masks: Sequence[Sequence[float]],
    retain: Sequence[Encoded],
    settings: RunSettings,
    seed: int,
) -> Callable[[list[int]], Term]:
    """A Huber loss on the log-odds, which keep their gradient where a token is memorised."""
    with autocast(model, settings.compute_dtype):
        before = per_token(model, forget, label_losses, "reference losses")
        unseen = settings.depth * blurred(unseen_losses(model, forget, retain, seed))
    print(f"Aiming at a mean loss of {unseen.mean():.2f} on the forget texts.", flush=True)
    goals = [
        goal_odds(levels(mask, unseen), losses.numpy())
        for mask, losses in zip(masks, before, strict=True)
    ]
    weights = list(map(emphasis, masks))

    def term(indices: list[int]) -> Term:
        chosen = [index for index in indices if any(masks[index])]
        count = sum(len(masks[index]) for index in chosen)

        def loss(seen: Prediction) -> Tensor:
            now = odds_against(seen.log_probs[seen.site_of], seen.labels)
            goal, weight = (
                send(np.concatenate([rows[chosen[place]] for place in seen.texts]), now.device)
                for rows in (goals, weights)
            )
            gaps = smooth_l1_loss(now, goal.to(now.dtype), reduction="none")
            return (weight.to(now.dtype) * gaps).sum() / count

        return Term("forget", [forget[index] for index in chosen], loss)

    return term


def blurred(quantiles: NDArray[np.float64]) -> NDArray[np.float64]:
    """No mask orders tokens exactly, so none gets the extremes. The mean stays."""
    return np.asarray(gaussian_filter1d(quantiles, DOUBT * len(quantiles)), np.float64)


def levels(weights: Sequence[float], unseen: NDArray[np.float64]) -> NDArray[np.float64]:
    """Deal the ascending losses in `unseen` out to one text's tokens, the highest to the heaviest.

    Tokens of equal weight share their part of the losses evenly, so any mask gives the same mean.
    """
    start = (rankdata(weights, "min") - 1) / len(weights)
    end = rankdata(weights, "max") / len(weights)
    shares, sums = np.linspace(0, 1, len(unseen) + 1), np.cumsum([0, *unseen]) / len(unseen)
    dealt = np.interp(end, shares, sums) - np.interp(start, shares, sums)
    return np.asarray(dealt / (end - start), np.float64)


def emphasis(weights: Sequence[float]) -> NDArray[np.float64]:
    """Each token's weight in the term. A run must not arrive while a short span lags behind."""
    selected = np.array(weights) >= SELECTED_FROM
    if not 0 < (share := float(selected.mean())) < LEAST_SHARE:
        return np.ones(len(weights))
    return np.where(selected, LEAST_SHARE / share, (1 - LEAST_SHARE) / (1 - share))


def goal_odds(level: NDArray[np.float64], before: NDArray[np.floating]) -> NDArray[np.float64]:
    """Never below a token's loss before, or the run would teach the text."""
    loss = np.maximum(level, before).clip(LOWEST_LOSS)
    odds: NDArray[np.float64] = loss + np.log(-np.expm1(-loss))
    return odds
