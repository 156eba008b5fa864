import math
from statistics import NormalDist

import numpy as np
import pytest

from unspan.masks.votes import find_anchors

HEAVY_TAILED = (60 * np.random.default_rng(0).standard_cauchy(40)).tolist()


def test_each_rule_on_values_worked_on_paper():
    # exp gives 1, 1, 4, 6, whose mean is 3.
    assert find_anchors([0, 0, math.log(4), math.log(6)], "none") == [2, 3]
    # Standardised they are -1, -1, 1, 1.
    assert find_anchors([5, 5, 7, 7], "standard") == [2, 3]
    # The quantiles are ±0.32 and ±1.15, whose exp are 0.32, 0.73, 1.38, 3.16 with mean 1.39.
    assert find_anchors([1e9, -3, 2, 1], "rank") == [0]


def test_ranks_equal_the_plain_rule_and_keep_about_three_tenths():
    order = sorted(HEAVY_TAILED)
    weights = [math.exp(NormalDist().inv_cdf((order.index(s) + 0.5) / 40)) for s in HEAVY_TAILED]
    expected = [i for i, weight in enumerate(weights) if weight > sum(weights) / 40]
    assert find_anchors(HEAVY_TAILED, "rank") == expected
    assert len(expected) == 13


@pytest.mark.parametrize("rule", ["rank", "standard"])
def test_the_scale_of_the_scores_does_not_matter(rule):
    assert find_anchors([1e6 * s for s in HEAVY_TAILED], rule) == find_anchors(HEAVY_TAILED, rule)


def test_a_softmax_of_large_raw_scores_keeps_only_the_largest():
    assert find_anchors([1e6 * s for s in HEAVY_TAILED], "none") == [np.argmax(HEAVY_TAILED)]


@pytest.mark.parametrize("rule", ["rank", "standard", "none"])
def test_equal_scores_have_no_anchor(rule):
    assert find_anchors([0.1] * 7, rule) == []
