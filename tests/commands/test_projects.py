import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.pipeline.project import Project
from tests.tiny import save_model, write_muse, write_tofu
from unspan.commands.init import UNFINISHED, init_project
from unspan.commands.preset import apply_preset
from unspan.core.errors import UnspanError, printable
from unspan.project.params import load_params
from unspan.project.presets import preset_text

ROOT = Path(__file__).parents[2]


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("DVC_SITE_CACHE_DIR", str(tmp_path / "dvc-site-cache"))
    init_project(tmp_path / "my project", "quick", None)
    return tmp_path / "my project"


def test_init_commits_a_whole_project_even_without_a_git_identity(root):
    assert Project(root).run("git", "status", "--porcelain") == ""
    assert "unlearn@span_npo" in Project(root).run("dvc", "stage", "list", "--name-only")


def test_an_init_that_was_killed_can_be_run_again_until_somebody_works_there(root):
    (root / UNFINISHED).touch()
    (root / "dvc.yaml").unlink()
    (root / "notes.txt").write_text("mine")
    with pytest.raises(UnspanError, match="is not an empty folder"):
        init_project(root, "quick", None)
    (root / "notes.txt").unlink()
    init_project(root, "quick", None)
    assert (root / "dvc.yaml").is_file()
    with pytest.raises(UnspanError, match="is not an empty folder"):
        init_project(root, "quick", None)


def test_init_leaves_a_used_folder_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(UnspanError, match="is not an empty folder"):
        init_project(tmp_path, "quick", None)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


@pytest.mark.parametrize(
    ("preset", "data", "words"),
    [
        ("big", None, "no preset 'big'. Choose from .*quick, quick-all"),
        ("quick", Path("x"), "generates its data"),
        ("tofu-small", Path("nowhere"), "nowhere/forget10_perturbed.json does not exist"),
        ("quick", None, "git is not on the PATH"),
    ],
)
def test_a_failed_init_leaves_nothing(tmp_path, monkeypatch, preset, data, words):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(UnspanError, match=words):
        init_project(tmp_path / "new", preset, data)
    assert not (tmp_path / "new").exists()


def test_a_preset_backs_up_each_edit_and_nothing_else(root):
    apply_preset(root, "tofu-small", None)
    assert not list(root.glob("*.bak*"))
    for edit in ("first", "second"):
        (root / "params.yaml").write_text(edit)
        apply_preset(root, "quick", None)
    backups = {path.name: path.read_text() for path in root.glob("*.bak*")}
    assert backups == {"params.yaml.bak": "first", "params.yaml.bak1": "second"}
    assert (root / "params.yaml").read_text() == preset_text("quick")


def test_data_goes_to_dvc_and_not_to_git_and_earlier_data_is_kept(root, tmp_path):
    source = write_tofu(tmp_path / "tofu")
    apply_preset(root, "tofu-small", source)
    params = load_params(root)
    assert (params.data.folder, params.models["target"].local) == ("data/tofu", None)
    status = Project(root).run("git", "status", "--porcelain", "--untracked-files=all")
    assert status.split() == ["M", "params.yaml", "??", "data/tofu.dvc"]

    apply_preset(root, "tofu-small", root / "data/tofu")
    assert not (root / "data/tofu.bak").exists()
    (source / "retain90.json").write_text("new")
    apply_preset(root, "tofu-small", source)
    assert (root / "data/tofu/retain90.json").read_text() == "new"
    assert (root / "data/tofu.bak/retain90.json").read_text().startswith("{")


def test_a_copy_of_muse_without_its_retain_set_gets_a_stand_in_and_says_so(root, tmp_path, capsys):
    source = write_muse(tmp_path / "muse")
    apply_preset(root, "muse-llama2-7b", source)
    assert load_params(root).data.retain_split == "raw/retain1"
    assert (root / "data/muse-news/knowmem/forget_qa.json").is_file()
    (source / "raw/retain1.json").unlink()
    apply_preset(root, "muse-llama2-7b", source)
    assert load_params(root).data.retain_split == "privleak/retain"
    assert "privleak/retain stands in" in capsys.readouterr().out
    apply_preset(root, "muse-small", None)
    assert "add --data data/muse-news" in capsys.readouterr().out
    assert not list(root.glob("*.bak*"))


def test_a_mistake_is_one_line_and_no_traceback(tmp_path):
    for command in (["show"], ["preset", "quick"], ["summarize", "none.json"], ["summarize", "."]):
        output = Project(tmp_path).run("unspan", *command, fails=True)
        assert output.startswith("unspan: error: ")
        assert output.count("\n") == 1


def test_control_characters_do_not_reach_the_terminal():
    assert printable("a\x1b[2J\nb") == "a\\x1b[2J\nb"


@pytest.mark.slow
@pytest.mark.parametrize("family", ["qwen2", "gpt_neox", "gpt2"])
def test_the_installed_wheel_makes_a_project_that_runs(wheel, tmp_path, family):
    home = Project(tmp_path)
    origin = home.run(
        sys.executable, "-c", "import unspan; print(unspan.__file__)", PYTHONPATH=wheel
    )
    assert origin.startswith(wheel)
    home.run(f"{wheel}/bin/unspan", "init", "project", PYTHONPATH=wheel)
    project = Project(tmp_path / "project")
    project.use_model(save_model(tmp_path / "base", family, width=32))
    project.set({"runs.npo": None, "runs.token_npo": None, "prompt.template": "chat"})
    project.set({"runs.unspan.rounds": 1})
    assert "evaluate@span_npo" in project.repro()
    metrics = project.metrics
    assert metrics["span_npo"]["forget_probability"] < metrics["target"]["forget_probability"]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """The package built and installed apart from the checkout, on this environment's libraries."""
    target = tmp_path_factory.mktemp("site")
    install = ["pip", "install", "--quiet", "--no-deps", "--target", target, ROOT]
    subprocess.run([sys.executable, "-m", *install], check=True)
    yield str(target)
    shutil.rmtree(target)
