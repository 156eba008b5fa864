"""A second clone pulls everything and computes nothing."""

import pytest

from tests.pipeline.project import Project


def clone_and_pull(project, home):
    project.run("dvc", "remote", "add", "--default", "shared", home / "remote")
    project.commit()
    project.run("dvc", "push")
    project.run("git", "clone", ".", home / "clone")
    clone = Project(home / "clone")
    clone.run("dvc", "pull")
    return clone


def assert_up_to_date(clone, project):
    assert "Data and pipelines are up to date" in clone.run("dvc", "status")
    assert clone.repro() == set()
    report = "artifacts/report/index.html"
    assert (clone.root / report).read_text() == (project.root / report).read_text()


def test_with_data_from_a_folder(project, tmp_path):
    clone = clone_and_pull(project, tmp_path)
    assert (clone.root / "data/tofu/forget10_perturbed.json").is_file()
    assert_up_to_date(clone, project)


def test_after_a_run_and_its_selector_were_removed(project, tmp_path):
    project.set({"runs.npo": None, "baselines.all": None})
    assert project.repro() == {"report"}
    assert "npo" not in project.metrics
    assert (project.root / "artifacts/removed/eval/npo/records.parquet").is_file()
    assert_up_to_date(clone_and_pull(project, tmp_path), project)

    project.run("git", "checkout", "HEAD~", "params.yaml")
    assert project.repro() == set()  # all of it comes back from the cache
    assert "npo" in project.metrics


@pytest.mark.slow
def test_with_generated_data(built, tmp_path):
    Project(tmp_path).run("unspan", "init", "quick")
    project = Project(tmp_path / "quick")
    project.use_model(built.root.parent / "base")
    project.set({"runs.unspan.rounds": 1})
    assert {"unlearn@npo", "unlearn@span_npo", "unlearn@unspan"} < project.repro()
    assert_up_to_date(clone_and_pull(project, tmp_path), project)
