import itertools
from statistics import fmean

import numpy as np
import pytest

from unspan.benchmarks.labels import (
    loss_figures,
    mask_figures,
    position_scores,
    random_weights,
    score_figures,
)
from unspan.core.tokens import TokenValues


def row(name, values):
    return TokenValues(name, tuple((i, i + 1) for i in range(len(values))), tuple(values))


@pytest.mark.parametrize("seed", range(5))
def test_auc_is_the_mean_over_texts_of_the_share_of_pairs_in_order(seed):
    rng = np.random.default_rng(seed)
    rows = [row(str(n), rng.integers(0, 4, 5 + n).tolist()) for n in range(4)]
    expected = [
        fmean((np.sign(a - b) + 1) / 2 for a, b in itertools.product(v[1:3], v[:1] + v[3:]))
        for v in (rows[0].values, rows[1].values)
    ]
    labels = {"0": [(1, 3)], "1": [(1, 2), (2, 3)], "2": [(0, 7)]}
    assert score_figures(rows, labels) == pytest.approx({"auc": fmean(expected), "n": 2})


def test_a_mask_counts_from_half_a_weight_in_labelled_texts_only():
    rows = [row("a", [1, 0.5, 0.4, 0, 1]), row("b", [0, 1, 0]), row("c", [1, 1])]
    assert mask_figures(rows, {"a": [(1, 3)], "b": [(0, 1)]}) == pytest.approx(
        {"precision": 1 / 4, "recall": 1 / 3, "f1": 2 / 7, "coverage": 1 / 2, "n": 2}
    )
    assert mask_figures([row("a", [0, 0])], {"a": [(0, 1)]})["f1"] == 0


def test_losses_are_split_at_the_labels():
    figures = loss_figures([row("a", [1, 5, 7, 2]), row("b", [9])], {"a": [(1, 3)]})
    assert figures == {"loss": 6, "other_loss": 1.5}


@pytest.mark.parametrize("measure", [score_figures, mask_figures, loss_figures])
def test_labels_that_match_nothing_give_no_figure(measure):
    assert measure([row("a", [1, 0])], {"b": [(0, 1)]}) == {}


def test_the_controls_know_nothing_but_positions():
    rows, labels = [row("a", [0] * 4000)], {"a": [(3000, 4000)]}
    assert score_figures(position_scores(rows), labels)["auc"] == 1
    figures = mask_figures(random_weights(rows, 0), labels)
    expected = {"precision": 0.25, "recall": 0.3, "coverage": 0.3}
    assert {key: figures[key] for key in expected} == pytest.approx(expected, abs=0.04)
