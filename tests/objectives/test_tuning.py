import math

import pytest

from tests.tiny import make_run
from unspan.benchmarks.columns import Axis, Column
from unspan.objectives.tuning import Trial, first_setting, next_setting
from unspan.project.experiments import overrides
from unspan.report.distances import distances, mean_with_interval


def trial(lr, distance, remembered, retained=0.0, weight=1.0):
    return Trial({"lr": lr, "retain_weight": weight}, distance, remembered, retained, remembered)


def test_a_run_is_tuned_by_its_own_strength_and_by_a_lambda_that_it_has():
    assert first_setting(make_run(lr=0.5)) == {"lr": 0.5, "retain_weight": 1.0}
    assert first_setting(make_run(objective="undial")) == {"penalty": 10.0}
    assert first_setting(make_run(objective="erase")) == {"depth": 1.0}


@pytest.mark.parametrize(
    ("trials", "lr", "weight"),
    [
        ([trial(1, 1, 0.2)], 2, 1),
        ([trial(1, 1, -0.2)], 0.5, 1),
        ([trial(1, 1, 0.2, retained=-0.3)], 1, 3),
        ([trial(1, 2, 0.2), trial(2, 1, 0.1)], 4, 1),
        ([trial(1, 1, 0.2), trial(2, 2, 0.1)], 0.5, 1),  # the step did harm
        ([trial(1, 1, 0.1), trial(16, 2, -0.3)], 2, 1),  # a quarter of the way
    ],
)
def test_the_next_setting_works_against_the_best_trials_larger_fault(trials, lr, weight):
    assert next_setting(trials) == {"lr": lr, "retain_weight": weight}


def test_no_setting_is_tried_twice():
    trials = [trial(1, 0, 0.1)]
    for number in range(12):
        trials.append(Trial(next_setting(trials), 1, (-1) ** number, 0, (-1) ** number))
    assert len({found.setting["lr"] for found in trials}) == 13


def test_a_distance_is_the_largest_gap_on_its_axis():
    a, b, ks, lacking = Column("a", ""), Column("b", ""), Column("ks", "", ideal=0), Column("x", "")
    axes = [Axis("Both", [a, b, lacking], 10), Axis("KS", [ks]), Axis("None", [lacking])]
    found = distances(axes, {"a": 3, "b": 1, "ks": 0.25}, {"a": 2, "b": 6})
    assert found == {"Both": 0.5, "KS": 0.25}


def test_an_interval_worked_on_paper():
    """The deviation is 1, and Student's quantile for two degrees of freedom 4.303."""
    assert mean_with_interval([1, 2, 3]) == f"2.000 ± {4.3027 / math.sqrt(3):.3f}"
    assert mean_with_interval([0.5]) == "0.500"


def test_dvc_turns_the_params_into_the_wanted_ones(tmp_path):
    from dvc.utils.hydra import apply_overrides
    from dvc.utils.serialize import dump_yaml, load_yaml

    before = {"a": {"x": 1, "y": [1], "z": {"k": 1}}, "b": "text", "c": {}}
    after = {"a": {"x": 1e-5, "y": []}, "b": "/a b/it's, ü", "c": {"n-1": {"s": None, "t": True}}}
    dump_yaml(file := tmp_path / "params.yaml", before)
    apply_overrides(file, list(overrides(before, after)))
    assert load_yaml(file) == after
