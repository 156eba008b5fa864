"""Projects that the last release made, with its own code."""

import json
import shutil
import sys

import pytest

from tests.examples import add_plugins
from tests.pipeline.project import Project
from tests.released import ROOT, unpack_release
from tests.tiny import save_model
from unspan.commands.upgrade import upgrade_project
from unspan.core.errors import UnspanError
from unspan.project import template
from unspan.project.edits import Draft
from unspan.project.params import load_params
from unspan.project.plugins import load_plugins

KEEP_MODELS = "dvc repro plan && dvc commit --force prepare model"


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    home = tmp_path_factory.mktemp("released")
    code = unpack_release(home / "code") / "pipeline"
    cli = sys.executable, "-c", "from unspan.commands.cli import main; main()"
    Project(home).run(*cli, "init", "project", PYTHONPATH=str(code))
    return Project(home / "project")


@pytest.fixture
def project(released, tmp_path):
    yield released.copy(tmp_path / "project")
    load_plugins(tmp_path)


def contents(root, *left_out):
    files = (path.relative_to(root) for path in root.rglob("*") if path.is_file())
    skipped = {".git", "__pycache__", "tmp", *left_out}
    return {
        path.as_posix(): (root / path).read_bytes() for path in files if not skipped & {*path.parts}
    }


def test_the_code_becomes_that_of_a_new_project_and_the_users_files_stay(project, capsys):
    add_plugins(project.root, "steer")
    for name in ("data/mine.csv", "artifacts/masks/x", "stages/mine.py", "README.md"):
        (project.root / name).parent.mkdir(parents=True, exist_ok=True)
        (project.root / name).write_text("mine")
    (project.root / "pipeline/unspan/storage/__pycache__").mkdir()
    (project.root / "pipeline/unspan/storage/__pycache__/files.pyc").touch()
    before, shipped = contents(project.root), template.shipped_files()
    upgrade_project(project.root, force=False)

    after = contents(project.root, ".unspan-release.json")
    own = ["params.yaml", ".dvc/config", "README.md", "pipeline/plugins/steer.py"]
    own += ["data/mine.csv", "artifacts/masks/x", "stages/mine.py"]
    before[".dvc/config"] = before[".dvc/config"].partition(b"[cache]")[0]  # which had hard links
    assert after == shipped | {name: before[name] for name in own}
    assert not (project.root / "pipeline/unspan/storage").exists()
    upgrade_project(project.root, force=False)
    assert "already has the code" in capsys.readouterr().out


def test_edits_are_refused_and_with_force_kept(project):
    edited = ["dvc.yaml", "pipeline/unspan/unlearning/objectives.py"]
    for name in (*edited, ".gitignore"):
        with (project.root / name).open("a") as file:
            file.write("# mine\n")
    before = contents(project.root)
    with pytest.raises(UnspanError, match=f"overwrite your edits to {', '.join(edited)}. Nothing"):
        upgrade_project(project.root, force=False)
    assert contents(project.root) == before

    upgrade_project(project.root, force=True)
    after = contents(project.root)
    assert all(after[f"artifacts/removed/{name}"] == before[name] for name in edited)
    assert after["dvc.yaml"] == (ROOT / "dvc.yaml").read_bytes()
    assert after[".gitignore"] == before[".gitignore"]  # which the release did not change


def test_other_line_ends_and_a_stopped_upgrade_are_no_edits(project, monkeypatch):
    script = project.root / "stages/vote.py"
    script.write_bytes(script.read_bytes().replace(b"\n", b"\r\n"))
    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):

        def stop(*_):
            raise KeyboardInterrupt

        patched.setattr("unspan.commands.upgrade._delete", stop)
        upgrade_project(project.root, force=False)
    upgrade_project(project.root, force=False)
    assert template.shipped_files().items() <= contents(project.root).items()


def test_keys_that_had_no_effect_are_removed_from_a_copy_of_the_params(project, capsys):
    expected = Draft.of(project.root / "params.yaml").validated()
    stray = {"runs.npo.depth": 2.0, "runs.unspan.beta": 0.3, "selectors.unspan.tau": 0.5}
    project.set(stray | {"data.forget_split": "forget01", "influence.fit": True})
    before = (project.root / "params.yaml").read_text()
    upgrade_project(project.root, force=False)
    assert "data.forget_split, selectors.unspan.tau, runs.npo.depth" in capsys.readouterr().out
    assert load_params(project.root) == expected
    assert (project.root / "params.yaml.bak").read_text() == before


def test_runs_that_share_keys_keep_theirs_and_an_unknown_objective_is_named(project, capsys):
    runs = (
        "runs:\n  a: &a {selector: all, objective: ga, beta: 0.7}\n  b: {<<: *a, objective: npo}\n"
    )
    params = project.root / "params.yaml"
    params.write_text(params.read_text().replace("\nruns:\n", f"\n{runs}"))
    upgrade_project(project.root, force=False)
    assert load_params(project.root).runs["b"].objective.beta == 0.7

    project.set({"runs.a.objective": "hinge"})
    upgrade_project(project.root, force=False)
    assert "to mend. params.yaml: runs.a.objective is 'hinge'" in capsys.readouterr().out


def test_what_cannot_be_upgraded_is_refused(project, tmp_path):
    with pytest.raises(UnspanError, match="no unspan project here"):
        upgrade_project(tmp_path, force=False)
    with pytest.raises(UnspanError, match="runs the project's own copy"):
        upgrade_project(template.PACKAGE.parents[1], force=False)
    release = {"format": 1, "version": "10.0", "files": {}}
    (project.root / ".unspan-release.json").write_text(json.dumps(release))
    with pytest.raises(UnspanError, match=r"10\.0, which is newer"):
        upgrade_project(project.root, force=True)


def without_loops(row):
    """The release did not count them."""
    return {key: value for key, value in row.items() if not key.endswith("_loops")}


@pytest.mark.slow
def test_released_artifacts_open_and_are_built_again_alike(project, tmp_path):
    project.use_model(save_model(tmp_path / "base", width=32))
    project.set({"data.forget_authors": 2, "data.retain_authors": 2, "runs.token_npo": None})
    project.set({"runs.unspan.epochs": 2, "audits.runs": {"unspan": ["prompts", "rounding"]}})
    project.repro()
    project.commit()
    metrics, artifacts = project.metrics, contents(project.root / "artifacts")
    for key in ("forget_quality", "forget_quality_log10", "forget_ks", "reference_n"):
        del metrics["retrain"][key]  # the release compared that model with itself

    project.run("unspan", "upgrade")
    assert contents(project.root / "artifacts") == artifacts
    assert "span_npo" in project.run("unspan", "results")
    assert "[[" in project.run("unspan", "show")
    assert "unspan" in project.run("unspan", "ask", "Who?", "--run", "unspan")
    logs = "artifacts/eval/npo", "--reference", "artifacts/eval/retrain"
    assert without_loops(json.loads(project.run("unspan", "summarize", *logs))) == metrics["npo"]
    # The new report reads every kind of table that the release wrote.
    project.repro("plan")
    shutil.rmtree(project.root / "artifacts/report")
    project.run("python", "-m", "stages", "report")
    assert {name: without_loops(row) for name, row in project.metrics.items()} == metrics

    assert KEEP_MODELS in (ROOT / "CHANGELOG.md").read_text()
    project.run("sh", "-c", KEEP_MODELS)
    rerun = project.repro()
    assert "unlearn@unspan" in rerun
    assert not {"model@target", "model@retrain"} & rerun
    assert {name: without_loops(row) for name, row in project.metrics.items()} == metrics
    for name in ("npo", "span_npo", "unspan"):
        weights = f"runs/{name}/model.safetensors"
        assert (project.root / "artifacts" / weights).read_bytes() == artifacts[weights]


def test_inputs_are_no_longer_linked_to_the_cache(project):
    config, file = project.root / ".dvc/config", project.root / "data/input/forget.csv"
    config.write_text(config.read_text() + "['remote \"mine\"']\n    url = /mnt/store\n")
    assert "hardlink" in config.read_text()
    file.parent.mkdir(exist_ok=True)
    (cached := project.root.parent / "cached").write_text("Li")
    file.hardlink_to(cached)
    upgrade_project(project.root, False)
    assert file.read_text() == "Li"
    file.write_text("Wu")
    assert cached.read_text() == "Li"
    assert "hardlink" not in config.read_text()
    assert project.run("dvc", "remote", "list").split() == ["mine", "/mnt/store"]
