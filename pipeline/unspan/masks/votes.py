"""Self-consistency (Eq. 5 and 6): keep the tokens that enough of an anchor's spans cover."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from unspan.core.tokens import UNMATCHED, AnchorSpans, Range, TokenValues, Votes
from unspan.spans.settings import Weighting


def count_votes(scores: TokenValues, spans: AnchorSpans) -> Votes:
    samples = [span for drawn in spans.values() for span in drawn]
    return Votes(
        example_id=scores.example_id,
        scores=scores.values,
        anchors=tuple(position in spans for position in range(len(scores.values))),
        shares=tuple(vote_shares(scores.ranges, spans).tolist()),
        samples=len(samples),
        unmatched=samples.count(UNMATCHED),
    )


def weights(votes: Votes, tau: float, weighting: Weighting) -> tuple[float, ...]:
    """A weight for each token of one text."""
    if weighting == "anchors":
        return tuple(map(float, votes.anchors))
    return votes.shares if weighting == "soft" else tuple(float(s >= tau) for s in votes.shares)


def vote_shares(tokens: Sequence[Range], spans: AnchorSpans) -> NDArray[np.float64]:
    """(tokens,): the largest share of one anchor's samples that covers each token."""
    starts, ends = np.array(tokens).T
    best = np.zeros(len(tokens))
    for samples in spans.values():
        edges = np.array([span or (0, 0) for span in samples])  # (samples, 2)
        covered = np.maximum(starts, edges[:, :1]) < np.minimum(ends, edges[:, 1:])
        best = np.maximum(best, covered.sum(0) / len(samples))
    return best
