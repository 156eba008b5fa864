"""The examples of docs/extending.md, with the commands that it gives."""

import re
import shlex

import pytest

from tests.examples import EXAMPLES, PAGE, add_plugins
from tests.pipeline.project import Project, stages_run, stages_started
from tests.tiny import save_model

STEER, CAPITALS, LOSS, QUIZ = map(shlex.split, re.findall(r"^dvc exp run .*", PAGE, re.MULTILINE))


@pytest.mark.slow
def test_plugins_run_only_their_own_stages(tmp_path):
    Project(tmp_path).run("unspan", "init", "project")
    project = Project(tmp_path / "project")
    project.use_model(save_model(tmp_path / "base", num_hidden_layers=11))
    project.set({"data.forget_authors": 2, "data.retain_authors": 2, "finetune.epochs": 2})
    project.set(dict.fromkeys(["runs.token_npo", "runs.span_npo", "runs.unspan"]))
    project.repro()
    add_plugins(project.root, *EXAMPLES)
    assert stages_started(project.run("dvc", "repro")) == {"plan"}
    project.commit()

    def run(name):
        return {f"unlearn@{name}", f"evaluate@{name}", "report"}

    assert stages_run(project.run(*STEER)) == run("steer")
    assert (
        project.metrics["steer"]["forget_probability"]
        != project.metrics["target"]["forget_probability"]
    )
    assert stages_run(project.run(*CAPITALS)) == {"select@capitals", *run("capitals")}
    assert stages_run(project.run(*LOSS)) == {
        "scores@loss",
        "sample@loss",
        "vote@loss",
        *run("loss"),
    }

    output = project.run(*QUIZ)
    evaluations = {f"evaluate@{name}" for name in ("npo", "steer", "capitals", "loss")}
    evaluations |= {"evaluate_model@target", "evaluate_model@retrain"}
    assert stages_run(output) == {"prepare", *evaluations, "report"}
    assert project.metrics["retrain"].keys() == {"forget_accuracy", "retain_accuracy", "gap"}
    assert "accuracy" in project.run("unspan", "results")
    assert "one of four" in (project.root / "artifacts/report/index.html").read_text()
