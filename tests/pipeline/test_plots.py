"""`dvc plots`, and the sweep over τ."""

import csv
import json

import pytest

from tests.pipeline.project import stages_run


def plotted(project, *command):
    charts = json.loads(project.run("dvc", "plots", *command, "--json"))
    assert "errors" not in charts
    return {
        name: c["content"]["data"]["values"] for name, own in charts["data"].items() for c in own
    }


def test_dvc_plots_show_and_diff_draw_the_runs(project):
    shown = plotted(project, "show")
    assert {
        point["model"]: point["utility"] for point in shown["artifacts/plots/tradeoff.json"]
    } == {name: row["model_utility"] for name, row in project.metrics.items()}
    assert {point["model"] for point in shown["artifacts/plots/curves.json"]} == set(
        project.metrics
    )
    assert "WARNING" not in project.run("dvc", "plots", "show")
    project.set({"runs.npo": None, "report.each_epoch": ["forget_probability"]})
    project.repro()
    followed = plotted(project, "show")["artifacts/plots/epochs.json"]
    assert [point["epoch"] for point in followed if point["model"] == "span_npo"] == [0, 1, 2]
    points = plotted(project, "diff")["artifacts/plots/tradeoff.json"]
    assert {point["rev"] for point in points if point["model"] == "span_npo"} == {
        "HEAD",
        "workspace",
    }
    assert {point["rev"] for point in points if point["model"] == "npo"} == {"HEAD"}


def test_a_sweep_refuses_a_bad_tau_before_it_runs_anything(built):
    assert built.run("unspan", "sweep", "0.5", "2", fails=True).startswith(
        "unspan: error: params.yaml: span.tau: 2.0"
    )


@pytest.mark.slow
def test_a_sweep_makes_an_experiment_for_each_tau_and_leaves_the_project_alone(project):
    # As after `unspan preset --data` and a first `dvc repro`.
    project.run("git", "rm", "--cached", "data/tofu.dvc", "dvc.lock")
    project.run("git", "commit", "--message", "Leave them untracked")
    assert "model@target" not in stages_run(project.run("unspan", "sweep", "0.8", "0.5"))
    with (project.root / "artifacts/sweep/figure2.csv").open(newline="") as file:
        low, same = csv.DictReader(file)
    assert [(row["run"], row["tau"]) for row in (low, same)] == [
        ("span_npo", "0.5"),
        ("span_npo", "0.8"),
    ]
    assert same["retain_truth_ratio"] == f"{project.metrics['span_npo']['retain_truth_ratio']:.3f}"
    assert low["retain_truth_ratio"] != same["retain_truth_ratio"]
    assert "<svg" in (project.root / "artifacts/sweep/figure2.svg").read_text()
    assert project.run("dvc", "exp", "list").count("tau-0.") == 2
    assert project.run("git", "status", "--porcelain") == "A  data/tofu.dvc\nA  dvc.lock\n"
