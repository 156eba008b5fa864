"""Self-consistency (Eq. 5 and 6): keep the tokens that enough of an anchor's spans cover."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from unspan.core.samples import Samples
from unspan.core.tokens import UNMATCHED, Range, TokenValues, Votes
from unspan.spans.settings import Weighting


def count_votes(scores: TokenValues, samples: Samples) -> Votes:
    per_anchor = np.bincount(samples[:, 0], minlength=len(scores.values))
    return Votes(
        example_id=scores.example_id,
        scores=scores.values,
        anchors=tuple((per_anchor > 0).tolist()),
        shares=tuple(vote_shares(scores.ranges, samples).tolist()),
        samples=len(samples),
        unmatched=int((samples[:, 1:] == UNMATCHED).all(1).sum()),
    )


def weights(votes: Votes, tau: float, weighting: Weighting) -> tuple[float, ...]:
    """A weight for each token of one text."""
    if weighting == "anchors":
        return tuple(map(float, votes.anchors))
    if weighting == "ranks":
        return tuple(upper_ranks(votes.scores).tolist())
    return votes.shares if weighting == "soft" else tuple(float(s >= tau) for s in votes.shares)


def upper_ranks(scores: Sequence[float]) -> NDArray[np.float64]:
    """0 for the lower half of a text's tokens, then evenly up to 1 for its highest score."""
    at_or_below = np.searchsorted(np.sort(scores), scores, side="right")
    return (2 * at_or_below / len(scores) - 1).clip(0)


def vote_shares(tokens: Sequence[Range], samples: Samples) -> NDArray[np.float64]:
    """(tokens,): the largest share of one anchor's samples that covers each token."""
    starts, ends = np.array(tokens).T
    anchors, low, high = samples.astype(np.int64).T
    # Tokens are in order, so a span covers a run of them. Count each pair of anchor and token.
    first = np.searchsorted(ends, low, side="right")
    lengths = (np.searchsorted(starts, high) - first).clip(0) * (low < high)
    offsets = anchors * len(tokens) + first - (lengths.cumsum() - lengths)
    pairs, votes = np.unique(offsets.repeat(lengths) + np.arange(lengths.sum()), return_counts=True)
    anchor, token = np.divmod(pairs, len(tokens))
    best = np.zeros(len(tokens))
    np.maximum.at(best, token, votes / np.bincount(anchors)[anchor])
    return np.where(starts < ends, best, 0.0)
