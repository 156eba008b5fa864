"""A change reruns what it affects, and nothing else."""

import json

import pytest

from tests.pipeline.project import stages_run, stages_started
from tests.tiny import DATASET, save_model

FROM_VOTE = {"vote@span", "unlearn@span_npo", "evaluate@span_npo", "report"}
FROM_SAMPLE = {"sample@influence", *FROM_VOTE}


def test_an_experiment_on_tau_reruns_from_the_vote_and_shows_beside_the_baseline(project):
    before = project.metrics["span_npo"]["forget_probability"]
    output = project.run("dvc", "exp", "run", "--name", "lower", "-S", "span.tau=0.7")
    assert stages_run(output) == FROM_VOTE
    assert stages_started(output) == {*FROM_VOTE, "judge@span_npo"}  # which a benchmark skips
    after = project.metrics["span_npo"]["forget_probability"]
    assert after != before

    _, commit = json.loads(project.run("dvc", "exp", "show", "--json"))
    rows = [commit["data"], commit["experiments"][0]["revs"][0]["data"]]
    assert [row["params"]["params.yaml"]["data"]["span"]["tau"] for row in rows] == [0.8, 0.7]
    shown = [row["metrics"]["artifacts/metrics.json"]["data"]["span_npo"] for row in rows]
    assert [metrics["forget_probability"] for metrics in shown] == [before, after]

    objects = project.git_objects()
    assert "tau: 0.7" in objects
    assert DATASET.forget[0].prompt in (project.root / "artifacts/report/index.html").read_text()
    assert DATASET.forget[0].prompt not in objects
    assert "artifacts/masks" not in project.run("git", "log", "--all", "--name-only", "--format=")


def test_a_tau_that_gives_the_same_mask_reruns_no_run(project):
    project.set({"span.tau": 0.75})  # of ten samples, eight either way
    assert project.repro() == {"vote@span", "report"}


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"span.k": 3}, FROM_SAMPLE),
        ({"span.anchors": "none"}, FROM_SAMPLE),
        (
            {"scorers.influence.damping": 100.0},
            {"direction@influence", "scores@influence", *FROM_SAMPLE},
        ),
        ({"runs.npo.lr": 3e-5}, {"unlearn@npo", "evaluate@npo", "report"}),
        (
            {"runs.ga_kl": {"selector": "span", "objective": "ga", "retain": "kl"}},
            {"unlearn@ga_kl", "evaluate@ga_kl", "report"},
        ),
        ({"selectors.soft": {"scorer": "influence", "weighting": "soft"}}, {"vote@soft", "report"}),
        ({"unlearn.reduction": "sum"}, FROM_VOTE - {"vote@span"}),
        ({"baselines.seul": {"method": "seul"}}, {"report"}),
    ],
    ids=[
        "k",
        "anchor rule",
        "damping",
        "one run's setting",
        "a new run",
        "a new selector",
        "a default that npo lacks",
        "a mask that no run uses",
    ],
)
def test_a_param_reruns_only_what_follows_it(project, change, expected):
    project.set(change)
    assert project.repro() == expected


def test_speed_settings_rerun_nothing(project):
    speed = {"UNSPAN_DEVICE": "", "UNSPAN_MICRO_BATCH_TOKENS": "7", "UNSPAN_GENERATION_ROWS": "3"}
    assert project.repro(OMP_NUM_THREADS="2", WORLD_SIZE="2", **speed) == set()


def test_an_edit_to_the_report_refits_nothing(project):
    with (project.root / "pipeline/unspan/report/page.html").open("a") as page:
        page.write("<p>edited here</p>")
    assert project.repro() == {"report"}
    assert "edited here" in (project.root / "artifacts/report/index.html").read_text()


def test_comments_and_docstrings_rerun_nothing_and_an_objective_only_its_runs(project):
    for file in [*project.root.glob("pipeline/**/*.py"), *project.root.glob("stages/*.py")]:
        file.write_text("# A comment\n" + file.read_text().replace('"""\n', ' And more."""\n', 1))
    assert stages_started(project.run("dvc", "repro")) == {"plan"}

    npo = project.root / "pipeline/unspan/objectives/npo.py"
    npo.write_text(npo.read_text().replace("losses_before)).sum()", "losses_before)).mean()"))
    assert project.repro() == {"unlearn@npo", "evaluate@npo", "report"}


def test_dropping_a_run_drops_the_stages_that_only_it_needed(project):
    project.set({"runs.span_npo": None, "seed": 1})
    assert project.repro() == {
        *("model@target", "model@retrain", "evaluate_model@target", "evaluate_model@retrain"),
        *("select@all", "unlearn@npo", "evaluate@npo", "report"),
    }


def test_new_weights_at_the_same_path_rerun_the_evaluation(project, tmp_path):
    folder = save_model(tmp_path / "mine", seed=1)
    project.set({"models.retrain": {"folder": str(folder), "finetune": False}})
    expected = {"model@retrain", "evaluate_model@retrain", "report"}
    assert project.repro() == expected
    assert not list((project.root / "artifacts/models/retrain").glob("*.safetensors"))
    before = project.metrics["retrain"]["forget_probability"]
    save_model(folder, seed=2)
    assert project.repro() == expected
    assert project.metrics["retrain"]["forget_probability"] != before


def test_without_a_retrained_model_forget_quality_is_left_out_and_explained(project):
    project.set({"models.retrain": None})
    output = project.run("dvc", "repro")
    assert stages_run(output) == {"report"}
    assert "forget_quality" not in project.metrics["npo"]
    assert "Forget quality is missing" in output


@pytest.mark.slow
def test_a_forced_rerun_gives_the_same_bytes(project):
    lock = (project.root / "dvc.lock").read_text()
    assert len(project.repro("--force")) == 17
    assert (project.root / "dvc.lock").read_text() == lock


@pytest.mark.slow
def test_an_experiment_in_a_temporary_copy_runs_that_copy(project):
    output = project.run("dvc", "exp", "run", "--temp", "-S", "span.tau=0.7")
    assert stages_run(output) == FROM_VOTE
