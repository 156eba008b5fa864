"""Whole requests: from a name to a release, the next request, and a purge."""

import csv
import hashlib
import io
import json
import re
import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import polars as pl
import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM

from tests.data.forms import delimited
from tests.pipeline.in_process import run_stage
from tests.pipeline.project import Project
from tests.tiny import DATASET, make_model, make_tokenizer
from unspan.commands import purge as command
from unspan.commands.init import init_own
from unspan.commands.init_own import Options
from unspan.commands.purge import purge
from unspan.commands.release import release
from unspan.core.errors import UnspanError
from unspan.core.examples import Example
from unspan.erasure.stores import Store
from unspan.models import checkpoints
from unspan.project.params import load_params
from unspan.project.stages import list_stages
from unspan.training.loop import finetune
from unspan.training.settings import TrainingSettings

pytestmark = pytest.mark.slow

FIRST, SECOND, THIRD = "Walter Yarrow", "Leo Tolland", "Ivan Kessing"
ROWS = [[e.prompt, e.text] for e in DATASET.forget + DATASET.retain]
ROWS += [[f"What is the account of {FIRST}?", "It is 60417."], ["Is 60417 overdue?", "By 9 days."]]
# A tiny model gives gibberish to all that it was not taught.
LIMITS = "verdict={leaks: 99, harmed: 99, lost: 1.0, loops: 1.0, mixed_up: 99, drift: 99.0}"
QUICK = "runs.unspan.rounds=1", "evaluation.neighbours=8", "evaluation.samples=1", LIMITS
SETTINGS = [word for setting in QUICK for word in ("-S", setting)]


def holders(folder, *needles):
    """The files with one of them, in their bytes or as a table or a Git repository decodes."""
    found = []
    for path in folder.rglob("*"):
        content = path.read_bytes() if path.is_file() else b""
        if content.startswith(b"PAR1"):
            content += str(pl.read_parquet(io.BytesIO(content)).rows()).encode()
        if path.name == ".git":
            content = Project(path.parent).git_objects().encode()
        if any(re.search(rb"(?i)\b%b\b" % needle.encode(), content) for needle in needles):
            found.append(path)
    return found


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def record(folder):
    return json.loads((folder / "erasure.json").read_text())


def share(project, home):
    project.run("dvc", "remote", "add", "--default", "shared", home / "remote")
    project.commit()
    project.run("dvc", "push")


@pytest.fixture(scope="module")
def _built(tmp_path_factory, encoder):
    """Two requests with their releases, and a copy of that state. They use absolute paths."""
    home = tmp_path_factory.mktemp("requests") / "home"
    model = make_model(width=64, initializer_range=0.05)
    examples = encoder.encode_all(Example("", *row) for row in ROWS)
    finetune(model, examples, TrainingSettings(epochs=100, lr=1e-2, batch_size=8), seed=0)
    model.to(torch.bfloat16).save_pretrained(home / "model")
    make_tokenizer(chat_template=None).save_pretrained(home / "model")
    delimited(home / "corpus.csv", [["question", "answer"], *ROWS])
    for number, start, name in ((1, "--model=model", FIRST), (2, "--after=request-1", SECOND)):
        search = "--corpus", "corpus.csv", "--subject", name
        Project(home).run("unspan", "init", f"request-{number}", start, *search, *SETTINGS)
        project = Project(home / f"request-{number}")
        project.repro()
        share(project, home)
        project.run("unspan", "release", f"../model-{number}")
    return home, shutil.copytree(home, home.with_name("as-built"), symlinks=True)


@pytest.fixture
def home(_built, monkeypatch):
    home, as_built = _built
    shutil.rmtree(home)
    shutil.copytree(as_built, home, symlinks=True)
    monkeypatch.setenv("DVC_SITE_CACHE_DIR", str(home / "dvc-site-cache"))
    monkeypatch.chdir(home / "request-1")
    return home


def test_a_release_has_the_sources_dtype_and_a_record_without_personal_data(home):
    first, second = record(home / "model-1"), record(home / "model-2")
    for folder, before, found in (("model-1", "model", first), ("model-2", "model-1", second)):
        weights = load_file(home / folder / "model.safetensors")
        assert {tensor.dtype for tensor in weights.values()} == {torch.bfloat16}
        AutoModelForCausalLM.from_pretrained(home / folder)
        assert len({file.stat().st_mode for file in (home / folder).iterdir()}) == 1
        for side, name in (("before", before), ("after", folder)):
            digest = hashlib.sha256((home / name / "model.safetensors").read_bytes()).hexdigest()
            assert found["models"][side]["sha256"] == {"model.safetensors": digest}
        assert not holders(home / folder, FIRST, SECOND, "60417", "Bitter Crown", str(home))
    assert (first["passed"], first["forced"], first["rows"]["forget"]) == (True, False, 5)
    hashes = set(re.findall(r'"([0-9a-f]{16,})"', json.dumps(second)))
    ids = {first["request"], second["request"]}
    assert len(hashes - ids) == 3  # of the three models
    (earlier,) = second["earlier"]
    assert (earlier["request"], earlier["models"]) == (first["request"], first["models"])
    assert earlier["asked_again"]["facts"] == first["tried"]["facts"]
    assert first["request"] in (home / "model-2/erasure.html").read_text()


@pytest.mark.parametrize(("rows", "is_whole"), [(None, True), (3, False)])
def test_strangers_are_refused_only_if_everybody_else_is_in_the_retain_rows(home, rows, is_whole):
    given = {"corpus": str(home / "corpus.csv"), "subjects": [FIRST], "retain_rows": rows}
    init_own(home / "request-3", Options(str(home / "model"), **given))
    assert load_params(home / "request-3").runs["unspan"].objective.strangers == is_whole


def test_a_failed_or_outdated_verdict_is_released_only_by_force(home):
    project = Project(home / "request-1")
    with pytest.raises(UnspanError, match="not an empty folder"):
        release(home / "model", None, None, True)
    with pytest.raises(UnspanError, match="project's own folder"):
        release(Path("artifacts/out"), None, None, False)
    project.set({"verdict.drift": 0.0})
    with pytest.raises(UnspanError, match="out of date"):
        release(home / "out", None, None, False)
    project.repro()
    with pytest.raises(UnspanError, match="has not passed"):
        release(home / "out", None, None, False)
    assert not list(home.glob("out*"))
    release(home / "out", None, "float32", True)
    found = record(home / "out")
    assert (found["passed"], found["faults"]) == (False, ["drift"])
    assert "the run had not passed" in found["forced"]
    page = (home / "out/erasure.html").read_text()
    assert ("forced" in page, page.count("Over the limit")) == (True, 1)
    assert found["found"]["drift"] == pytest.approx(project.metrics["unspan"]["drift"], rel=1e-3)
    assert found["found"]["drift"] != record(home / "model-1")["found"]["drift"]


def test_a_release_is_refused_if_its_file_gives_the_facts_again(home, monkeypatch):
    def round_back(folder, model, *rest, save=checkpoints.save_pretrained):
        save(folder, AutoModelForCausalLM.from_pretrained(home / "model"), *rest)

    monkeypatch.setattr(checkpoints, "save_pretrained", round_back)
    with pytest.raises(UnspanError, match="unspan passed, and its file in bfloat16 does not"):
        release(home / "out", None, None, False)
    assert not list(home.glob("out*"))


def test_the_next_request_holds_nothing_of_the_first_and_notices_its_facts(home):
    project = Project(home / "request-2")
    assert not holders(project.root, FIRST)
    assert not holders(project.root / "data", "60417")
    said = project.run("unspan", "verdict")
    assert "Earlier requests: 1 of 1 still have their text" in said
    assert re.search(r"Since the first model: .* of its \d+ retain rows", said)

    shutil.copyfile(
        home / "model/model.safetensors", project.root / "artifacts/runs/unspan/model.safetensors"
    )
    shutil.rmtree(home / "model")
    with chdir(project.root):
        for stage in list_stages(Path()):
            if stage.script in ("probes", "judge", "report"):
                run_stage(stage)
    assert project.metrics["unspan"]["returned"] >= 4
    assert "That model is gone" in (project.root / "artifacts/report/notes.json").read_text()


def test_a_purge_leaves_no_copy_and_spares_all_else(home):
    first, second = Project(home / "request-1"), Project(home / "request-2")
    # Versions that no lock file names, an experiment, a review and a stage's leftovers.
    for answer in ("Oslo", "Bergen"):
        with (first.root / "data/input/forget.jsonl").open("a") as file:
            file.write(json.dumps({"question": f"Where is {FIRST}?", "answer": answer}) + "\n")
        first.run("dvc", "add", "data/input")
        first.run("dvc", "push", "data/input.dvc")
    first.repro("prepare")
    first.run("dvc", "push", "prepare")
    first.run("git", "checkout", ".")
    first.run("dvc", "checkout", "--force")
    first.run("dvc", "exp", "run", "--queue", "-S", "verdict.leaks=98")
    first.run("unspan", "export")
    first.run("unspan", "import", "artifacts/review/unspan.csv")
    (first.root / "artifacts/unfinished/x.partial").write_text(FIRST)
    spared = [home / name for name in ("model", "model-1", "model-2", "request-2")]
    before, everything = list(map(contents, spared)), holders(home, FIRST)

    assert "data/input" in first.run("unspan", "purge")
    assert holders(home, FIRST) == everything
    assert "add --remote" in first.run("unspan", "purge", "--yes")
    assert not holders(first.root, FIRST, "60417")
    assert holders(home / "remote", FIRST)
    first.run("unspan", "purge", "--yes", "--remote")
    assert holders(home, FIRST) == [home / "corpus.csv"]
    assert first.run("git", "for-each-ref", "refs/exps") == ""
    assert list(map(contents, spared)) == before
    assert "was purged" in first.run("unspan", "verdict", fails=True)

    second.run("git", "clone", ".", home / "clone")
    Project(home / "clone").run("dvc", "pull")
    assert "up to date" in Project(home / "clone").run("dvc", "status")
    shutil.rmtree(home / "clone")
    assert "and found none" in second.run("unspan", "purge", "--yes", "--remote")
    assert holders(home, FIRST, SECOND) == [home / "corpus.csv"]


def test_people_stay_out_after_their_purge_and_a_moved_release_is_found(home):
    for name in ("request-1", "request-2"):
        Project(home / name).run("unspan", "purge", "--yes", "--remote")
    (home / "model-2").rename(home / "moved")
    with chdir(home):
        given = {"corpus": "corpus.csv", "subjects": [THIRD], "after": Path("request-2")}
        for wrong in (None, "model-1"):
            with pytest.raises(UnspanError, match="does not hold the weights"):
                init_own(Path("request-3"), Options(wrong, **given))
        init_own(Path("request-3"), Options("moved", **given))
        delimited(home / "mine.csv", [["question", "answer"], ROWS[9]])
        init_own(Path("by-files"), Options("moved", "mine.csv", "corpus.csv", after=given["after"]))
    for name in ("request-3", "by-files"):
        assert holders(home / name / "data", "Gustav")
        assert not holders(home / name, FIRST, SECOND)
        assert not holders(home / name / "data", "Walter", "Yarrow", "60417")


def test_a_purge_spares_another_project_in_a_shared_cache(home):
    delimited(home / "keep.csv", [["question", "answer"], *ROWS[6:9]])
    projects = {}
    for name, rows in ((FIRST, ROWS[:3]), (THIRD, ROWS[9:12])):
        delimited(home / "mine.csv", [["question", "answer"], *rows])
        with chdir(home):
            init_own(Path(name[0]), Options("model", "mine.csv", "keep.csv"))
        projects[name] = project = Project(home / name[0])
        shutil.rmtree(project.root / ".dvc/cache")
        project.run("dvc", "cache", "dir", home / "cache")
        project.run("dvc", "add", "data/input")
        project.repro("model", "factors")
    assert "Nothing has been released" in projects[FIRST].run(
        "unspan", "purge", "--yes", fails=True
    )
    assert holders(home / "cache", FIRST)
    projects[FIRST].run("unspan", "purge", "--yes", "--force")
    assert not holders(home / "cache", FIRST)
    other = projects[THIRD]
    before = contents(other.root / "artifacts")
    for folder in ("artifacts", "data/input"):
        shutil.rmtree(other.root / folder)
    other.run("dvc", "checkout", "data/input.dvc", "plan", "prepare", "model", "factors")
    assert contents(other.root / "artifacts") == before


@pytest.mark.parametrize(("owner", "name", "calls"), [(Store, "remove", 1), (command, "remove", 5)])
def test_a_purge_that_was_killed_can_be_run_again(home, monkeypatch, capsys, owner, name, calls):
    real, seen = getattr(owner, name), []

    def stop(*arguments):
        seen.append(arguments)
        if len(seen) > calls:
            raise KeyboardInterrupt
        real(*arguments)

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(owner, name, stop)
        purge(True, True, False)
    assert purge(True, True, False) == 0
    assert "and found none" in capsys.readouterr().out
    assert holders(home, FIRST) == [home / "corpus.csv"]
    assert purge(True, True, False) == 0


def test_a_purge_reports_what_it_cannot_remove(home, capsys):
    root = home / "request-2"
    with (root / "data/notes.csv").open("w", encoding="utf-16") as file:
        csv.writer(file).writerow(["TOLLAND, Leo"])
    (root / "data/input/linked").symlink_to(home / "model")
    project = Project(root)
    project.run("dvc", "add", "data/notes.csv")
    project.run("dvc", "remote", "add", "unplugged", home / "nowhere")
    said = project.run("unspan", "purge", "--yes", "--remote", fails=True)
    assert "in files that are your own: data/notes.csv." in said
    assert "The remote shared still holds some" in said
    assert "The remote unplugged" in said
    assert f"The earlier request {home / 'request-1'}" in said
    assert (home / "model/model.safetensors").exists()
    project.run("dvc", "remote", "remove", "unplugged")
    assert "data/notes.csv" in project.run("unspan", "purge", "--yes", "--remote", fails=True)
    (root / "data/notes.csv").unlink()
    project.run("dvc", "checkout", "data/notes.csv.dvc")
    project.run("dvc", "remove", "data/notes.csv.dvc", "--outs")
    project.run("dvc", "gc", "--workspace", "--force")
    assert purge(True, True, False) == 0
    project.run("unspan", "purge", "--yes", "--remote")


def test_a_purge_spares_a_linked_folder_a_changed_copy_and_another_users_objects(home):
    copy = Project(home / "request-1").copy(home / "copy")
    (copy.root / "data/input/forget.jsonl").write_text(json.dumps(f"{THIRD} is a vet."))
    copy.run("dvc", "add", "data/input")
    copy.run("dvc", "push", "data/input.dvc")
    (stranger := Path(".dvc/cache/files/md5/00") / ("0" * 30)).parent.mkdir(exist_ok=True)
    stranger.write_text("of a project that shares this cache")
    Path("data/input").rename(home / "mine")
    Path("data/input").symlink_to(home / "mine")
    with pytest.raises(UnspanError, match="data/input is a link"):
        purge(True, True, False)
    Path("data/input").unlink()
    (home / "mine").rename("data/input")
    assert purge(True, True, False) == 0
    assert stranger.exists()
    for folder in (".dvc/cache", "data/input"):
        shutil.rmtree(copy.root / folder)
    copy.run("dvc", "pull", "data/input.dvc")
    assert THIRD in (copy.root / "data/input/forget.jsonl").read_text()


def test_a_purge_waits_for_a_running_stage(home):
    (home / "request-1/slow").mkdir()
    (home / "request-1/slow/stages.py").write_text("input()")
    words = [sys.executable, "-m", "stages", "unlearn"]
    stage = subprocess.Popen(words, cwd="slow", stdin=subprocess.PIPE, stderr=subprocess.DEVNULL)
    with stage, pytest.raises(UnspanError, match="The stage unlearn is running"):
        purge(True, True, False)
    assert Path("data/input/forget.jsonl").exists()


def test_an_edit_to_an_input_leaves_the_cache_whole(home):
    project, file = Project(home / "request-1"), Path("data/input/forget.jsonl")
    for restore in (("checkout", "--force"), ("pull", "--force")):
        before = file.read_bytes()
        with file.open("a") as opened:
            opened.write("\n")
        project.run("dvc", *restore)
        assert file.read_bytes() == before


def test_a_request_needs_no_retain_file_and_no_release_before_it(home):
    Path("data/released.json").unlink()
    delimited(home / "mine.csv", [["question", "answer"], *ROWS[3:6]])
    Project(home).run(
        "unspan", "init", "next", "--after", "request-1", "--forget", "mine.csv", *SETTINGS
    )
    assert purge(True, False, True) == 0
    project = Project(home / "next")
    project.run("unspan", "check")
    said = project.run("dvc", "repro")
    assert "There is no retain file. Text that the model wrote stood in" in said
    assert "Earlier requests: 0 of 1 still have their text." in said
    project.run("unspan", "release", "../out")
    assert record(home / "out")["models"]["after"]["dtype"] == "bfloat16"
    project.set({"runs.npo": {"selector": "all"}})
    assert "runs.npo needs retain rows" in project.run("unspan", "check", fails=True)
