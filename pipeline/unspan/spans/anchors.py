"""Anchors: the tokens whose softmaxed score exceeds their text's mean."""

from collections.abc import Sequence

import numpy as np
from scipy import special, stats

from unspan.spans.settings import AnchorRule


def find_anchors(scores: Sequence[float], rule: AnchorRule) -> list[int]:
    """Scores are heavy-tailed, so a softmax of raw ones keeps one token. `rule` rescales first."""
    values = np.array(scores, dtype=np.float64)
    if values.min() == values.max():
        return []
    if rule == "rank":
        values = special.ndtri((stats.rankdata(values) - 0.5) / len(values))
    elif rule == "standard":
        values = (values - values.mean()) / values.std()
    shares = special.softmax(values)
    return [int(position) for position in np.flatnonzero(shares > shares.mean())]
