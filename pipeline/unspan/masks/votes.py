"""From a scorer's scores to a mask: anchors, their spans, and the vote (the paper's Eq. 5 and 6).

An anchor is a token whose softmaxed score exceeds its text's mean. The vote keeps the tokens that
enough of one anchor's spans cover.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from unspan.core.settings import Dtype, Settings, fault_at
from unspan.core.tokens import (
    UNMATCHED,
    Range,
    Samples,
    TokenValues,
    Votes,
    as_samples,
)

Weighting = Literal["binary", "soft", "anchors", "ranks"]
AnchorRule = Literal["rank", "standard", "none"]


def _a_share(tau: float) -> float:
    if not 0 < tau <= 1:
        raise ValueError(f"{tau} is outside (0, 1]; tau is a share of the samples, such as 0.8")
    return tau


Tau = Annotated[float, AfterValidator(_a_share)]


class SamplerSettings(Settings):
    method: Literal["choose", "generate"] = "choose"
    temperature: PositiveFloat = 0.7
    words: NonNegativeInt = 5
    max_new_tokens: PositiveInt = 24
    dtype: Dtype = "float32"


class SpanSettings(Settings):
    """The `span` block."""

    anchors: AnchorRule
    k: PositiveInt
    sampler: SamplerSettings
    tau: Tau
    weighting: Weighting


class SelectorSettings(Settings):
    """An entry of `selectors`. What it leaves out comes from `span`."""

    scorer: str
    tau: Tau | None = None
    weighting: Weighting | None = None

    @model_validator(mode="after")
    def _uses_its_tau(self) -> Self:
        if ignores_tau(self.model_dump()):
            raise fault_at(
                "tau", "{key} would have no effect, because the weighting is not binary. Remove it."
            )
        return self


def ignores_tau(selector: Mapping[str, Any]) -> bool:
    return selector.get("tau") is not None and selector.get("weighting") not in (None, "binary")


def vote(
    scores: Sequence[TokenValues], spans: Mapping[str, Samples], tau: float, weighting: Weighting
) -> tuple[list[TokenValues], list[Votes]]:
    """The mask, and what it was voted from. `spans` may lack a text that has no anchor."""
    votes = [count_votes(row, spans.get(row.example_id, as_samples({}))) for row in scores]
    mask = [
        replace(row, values=weights(counted, tau, weighting))
        for row, counted in zip(scores, votes, strict=True)
    ]
    return mask, votes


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


def find_anchors(scores: Sequence[float], rule: AnchorRule) -> list[int]:
    """Scores are heavy-tailed, so a softmax of raw ones keeps one token. `rule` rescales first."""
    from scipy import special, stats  # slow to import, and the vote needs none of it

    values = np.array(scores, dtype=np.float64)
    if values.min() == values.max():
        return []
    if rule == "rank":
        values = special.ndtri((stats.rankdata(values) - 0.5) / len(values))
    elif rule == "standard":
        values = (values - values.mean()) / values.std()
    shares = special.softmax(values)
    return [int(position) for position in np.flatnonzero(shares > shares.mean())]
