"""`unspan compare` and `unspan sequence`, as real DVC experiments."""

import csv
import json
from statistics import fmean

import pytest

from tests.pipeline.project import Project
from tests.tiny import save_model, write_muse


def rows_of(project, name):
    with (project.root / f"artifacts/{name}.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def stored(project, label, file):
    pattern = f"refs/exps/*/*/{label}-*"
    commit = project.run("git", "for-each-ref", "--format=%(objectname)", pattern).strip()
    return project.run("git", "show", f"{commit}:{file}")


@pytest.mark.parametrize(
    ("changes", "words", "message"),
    [
        ({}, ["compare", "nop"], "params.yaml has no run 'nop'"),
        ({"models.retrain": None}, ["compare"], "Add models.retrain"),
        ({"data.forget_authors": 1}, ["compare"], "leaves no other rows to tune on"),
        ({}, ["sequence"], "no requests in sequence"),
    ],
)
def test_what_cannot_be_compared_is_refused_at_once(project, changes, words, message):
    project.set(changes)
    assert message in project.run("unspan", *words, fails=True)
    assert not project.run("dvc", "exp", "list")


@pytest.mark.slow
def test_runs_are_tuned_on_some_authors_and_reported_on_the_others(project):
    project.set({"runs.undial": {"selector": "all", "objective": "undial"}})
    project.set({"evaluation.other_rows": 2, "evaluation.max_new_tokens": 8})
    project.commit()
    project.run("unspan", "compare", "npo", "undial", "--trials=2", "--seeds=2", "--repeat=1")
    assert project.run("git", "status", "--porcelain") == ""
    assert "first_author: 0" in stored(project, "trial-2", "params.yaml")
    assert "first_author: 1" in stored(project, "seed-0", "params.yaml")

    trials, table = (rows_of(project, f"comparison/{name}") for name in ("trials", "comparison"))
    assert [row["Run"] for row in trials] == ["npo", "npo", "undial", "undial"]
    assert len({row["Setting"] for row in trials}) == 4
    winner = next(row for row in trials if (row["Run"], row["Choice"]) == (table[0]["Run"], "kept"))
    assert float(winner["Sum of distances"]) == min(float(r["Sum of distances"]) for r in trials)
    assert [row["Seeds"] for row in table] == ["2", "1"]
    axes = ["Forget quality", "Utility", "Looping", "Membership", "Relearning"]
    assert list(table[0]) == ["Run", "Seeds", *axes, "Seconds"]
    assert all(float(row["Seconds"]) > 0 for row in table)

    seeds = [json.loads(stored(project, f"seed-{n}", "artifacts/metrics.json")) for n in (0, 1)]
    ours = [metrics[winner["Run"]] for metrics in seeds]
    assert ours[0]["forget_probability"] != ours[1]["forget_probability"]
    rises = ("audit_relearning_rise", "audit_retain_rise")
    gaps = [max(abs(row[key] - seeds[0]["retrain"][key]) for key in rises) for row in ours]
    assert table[0]["Relearning"].startswith(f"{fmean(gaps):.3f} ± ")


@pytest.mark.slow
def test_each_request_starts_from_the_result_of_the_one_before(tmp_path):
    muse = write_muse(tmp_path / "muse")
    Project(tmp_path).run("unspan", "init", "p", "--preset", "muse-llama2-7b", "--data", muse)
    project, base = Project(tmp_path / "p"), str(save_model(tmp_path / "base"))
    project.set({"models.retrain": None, "models.target.folder": base})
    project.set({"models.target.tokenizer": base, "general.models": [], "general.runs": []})
    project.set({"runs": {"ga": {"selector": "all", "objective": "ga", "retain": "none"}}})
    project.set({"unlearn.lr": 0.01, "unlearn.epochs": 2, "evaluation.max_new_tokens": 4})
    project.set({"baselines": {"all": {"method": "all"}}, "selectors": {}, "scorers": {}})
    project.commit()
    project.run("unspan", "sequence")
    names = [row["Model"] for row in rows_of(project, "sequence/sequence")]
    assert names == ["target", *(f"ga, request {number}" for number in (1, 2, 3, 4))]
    third, fourth = (
        json.loads(stored(project, f"ga-request-{n}", "artifacts/metrics.json")) for n in (3, 4)
    )
    assert fourth["target"] == third["ga"] != fourth["ga"]
    assert "sust/forget_4" in stored(project, "ga-request-4", "params.yaml")
