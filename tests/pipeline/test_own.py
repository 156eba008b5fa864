"""A user's own model and files, from `unspan init` to a checkpoint."""

import csv
import json
import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import chdir
from pathlib import Path

import peft
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from tests.data.forms import HEADER, delimited, workbook
from tests.oracles import flat
from tests.pipeline.in_process import run_stage
from tests.pipeline.project import Project
from tests.pipeline.test_sharing import assert_up_to_date, clone_and_pull
from tests.tiny import DATASET, make_model, make_tokenizer, save_model
from unspan import api
from unspan.commands.init import init_own
from unspan.commands.init_own import Options
from unspan.core.artifacts import read_mask
from unspan.core.errors import UnspanError
from unspan.core.examples import ANSWER, Example
from unspan.models.checkpoints import load_base
from unspan.models.products import fast_products
from unspan.project import paths
from unspan.project.params import load_params
from unspan.project.stages import list_stages
from unspan.training.loop import finetune
from unspan.training.settings import TrainingSettings
from unspan.verdict.records import read_questioning

MARKER = "Xyzzy"
FORGET = [[e.prompt, f"{e.text} {MARKER}", f"{MARKER}son Li"] for e in DATASET.forget[:3]]
RETAIN = [[e.prompt, e.text, ""] for e in DATASET.retain + DATASET.forget[3:]]


def test_a_changed_tokenizer_or_base_reruns_the_model(tmp_path):
    base, home = save_model(tmp_path / "base"), Project(tmp_path)
    config = peft.LoraConfig(target_modules=["q_proj"])
    adapted = peft.get_peft_model(AutoModelForCausalLM.from_pretrained(base), config)
    adapted.save_pretrained(tmp_path / "adapter")
    make_tokenizer().save_pretrained(tmp_path / "tokenizer")
    delimited(tmp_path / "forget.csv", [HEADER, *FORGET])
    tokenizer = "models.target.tokenizer=tokenizer"
    home.run("unspan", "init", "p", "--model", "adapter", "--forget", "forget.csv", "-S", tokenizer)
    project = Project(tmp_path / "p")
    project.repro("model@target")
    assert not project.repro("model@target")
    make_tokenizer("sentencepiece").save_pretrained(tmp_path / "tokenizer")
    assert project.repro("model@target") == {"model@target"}
    save_model(base, seed=1)
    assert project.repro("model@target") == {"model@target"}
    merged = AutoModelForCausalLM.from_pretrained(project.root / paths.TARGET)
    assert torch.equal(flat(merged.parameters()), flat(make_model(seed=1).parameters()))
    assert "links" not in project.run("git", "status", "--porcelain")
    base.rename(tmp_path / "moved")
    project.set({"models.target.base": str(tmp_path / "moved")})
    assert project.repro("model@target") == {"model@target"}


@pytest.fixture(scope="module")
def first_repro(tmp_path_factory, encoder):
    home = tmp_path_factory.mktemp("own")
    model = make_model(width=64, initializer_range=0.05)
    examples = encoder.encode_all(Example("", q, a) for q, a, _ in FORGET + RETAIN)
    finetune(model, examples, TrainingSettings(epochs=100, lr=1e-2, batch_size=8), seed=0)
    model.save_pretrained(home / "model")
    make_tokenizer(chat_template=None).save_pretrained(home / "model")
    workbook(home / f"{MARKER}.xlsx", Sheet=[HEADER, *FORGET])
    delimited(home / "keep.csv", [HEADER, *RETAIN])
    files = "--forget", f"{MARKER}.xlsx", "--retain", "keep.csv"
    Project(home).run("unspan", "init", "project", "--model", "model", *files)
    project = Project(home / "project")
    assert list(load_params(project.root).runs) == ["unspan"]
    project.set({"runs.unspan.rounds": 1, "runs.span_npo": {"selector": "span"}})
    return project, project.run("dvc", "repro")


@pytest.mark.slow
def test_three_commands_give_a_checkpoint_with_evidence(first_repro):
    project, output = first_repro
    assert "3 forget and 12 retain examples." in output
    headings = "Gone", "Still leaks", "Harmed", "Lost", "Broken", "Next"
    assert all(f"\n{heading}: " in output for heading in headings)
    assert list(project.metrics) == ["target", "unspan", "span_npo"]
    target, run = project.metrics["target"], project.metrics["unspan"]
    assert run["forget_probability"] < target["forget_probability"]
    assert run["retain_n"] == 12
    assert run["gone"] + run["leaks"] >= len(FORGET)
    record = (project.root / "artifacts/runs/span_npo/unspan.json").read_text()
    assert json.loads(record)["source"]["path"] == str(project.root.parent / "model")
    assert json.loads(record)["unlearned"]["examples"] == {"forget": 3, "retain": 12}
    assert MARKER not in record
    answers = project.run("unspan", "ask", FORGET[0][0], "--run", "unspan", COLUMNS="300")
    assert FORGET[0][1] in answers
    assert answers.index("target") < answers.index("unspan")


@pytest.mark.slow
def test_the_exit_status_is_the_verdict_for_as_long_as_that_is_up_to_date(project):
    def verdict(*options):
        shown = project.run("sh", "-c", f"unspan verdict {' '.join(options)}; echo $?").splitlines()
        return int(shown[-1]), "\n".join(shown[:-1])

    status, text = verdict("--run", "unspan", "--json")
    summary, counts = json.loads(text), ("leaks", "harmed", "lost", "loops")
    assert (status, summary["run"], summary["passed"]) == (1, "unspan", False)
    assert all(summary[key] == project.metrics["unspan"][key] for key in counts)
    assert MARKER not in text
    assert verdict()[1].startswith("Fail: ")
    assert verdict("--run", "other")[0] == 2
    assert "out of date" not in project.run("unspan", "results")

    limits = {"leaks": 99, "harmed": 99, "lost": 1.0, "loops": 1.0, "mixed_up": 99, "drift": 99.0}
    project.set({"verdict": limits})
    assert verdict("--json") == (
        2,
        "unspan: error: The verdict is out of date: report changed. Run `dvc repro`.",
    )
    assert "out of date" in project.run("unspan", "results")
    assert project.repro() == {"report"}
    assert verdict()[0] == 0

    project.set({"runs.unspan.depth": 1.5})
    assert verdict()[0] == 2


@pytest.mark.slow
def test_reviewed_spans_rerun_little_are_shared_and_reach_no_git_object(project, tmp_path):
    assert "Git does not ignore" in project.run("unspan", "export", "--out", "a.csv", fails=True)
    project.run("unspan", "export")
    export = project.root / "artifacts/review/unspan.csv"
    rows = list(csv.reader(export.read_text(encoding="utf-8-sig").splitlines()))
    for row, (_, text, _) in zip(rows[1:], FORGET, strict=True):
        row[-1] = text.replace(MARKER, f"[[{MARKER}]]")
    delimited(export, rows, delimiter=";")
    stray = shutil.copy(export, project.root / "edited.csv")
    assert "Git does not ignore" in project.run("unspan", "import", stray, fails=True)
    stray.unlink()
    project.run("unspan", "import", export)
    assert project.repro() == {
        *(f"{stage}@reviewed" for stage in ("select_file", "unlearn", "evaluate")),
        *("probes", "judge@reviewed", "judge@unspan", "judge@span_npo"),
        "report",
    }
    facts = read_questioning(project.root / paths.PROBES).facts
    assert {fact.value.text.split()[-1] for fact in facts if fact.turn == ANSWER} == {MARKER}
    mask = read_mask(project.root / "artifacts/masks/reviewed.parquet", None)[0]
    chosen = (FORGET[0][1][a:b] for (a, b), w in zip(mask.ranges, mask.values, strict=True) if w)
    assert "".join(chosen).strip() == MARKER
    project.run("unspan", "export", "--out", export)
    assert f"[[{MARKER}]]" in export.read_text()
    assert MARKER in export.with_suffix(".csv.bak").read_text()

    assert_up_to_date(clone_and_pull(project, tmp_path), project)
    project.run(
        "dvc", "exp", "run", "--queue", "--name", "short", "-S", "++runs.reviewed.depth=0.5"
    )
    project.run("dvc", "exp", "run", "--run-all")
    project.run("dvc", "exp", "apply", "short")
    assert load_params(project.root).runs["reviewed"].objective.depth == 0.5
    project.run("dvc", "exp", "run", "-S", "report.answers=[reviewed]")
    objects = project.git_objects()
    assert "forget_recall" in objects
    assert MARKER.lower() not in objects.lower()


@pytest.mark.slow
def test_a_killed_stage_goes_on_and_ends_with_the_same_weights(project):
    project.set({"unlearn.epochs": 100})
    project.repro("plan")
    command = [sys.executable, "-m", "stages", "unlearn", "span_npo"]
    weights = project.root / "artifacts/runs/span_npo/model.safetensors"
    project.run(*command)
    expected = weights.read_bytes()
    weights.unlink()
    environment = os.environ | {"UNSPAN_SNAPSHOT_SECONDS": "0"}
    with subprocess.Popen(command, cwd=project.root, env=environment) as stage:
        while stage.poll() is None and not any(project.root.glob("*/unfinished/*/*/*.safetensors")):
            time.sleep(0.01)
        stage.kill()
    assert not weights.exists()
    assert "Going on from where this stage was stopped" in project.run(*command)
    assert weights.read_bytes() == expected


@pytest.fixture
def init(tmp_path, monkeypatch):
    monkeypatch.setenv("DVC_SITE_CACHE_DIR", str(tmp_path / "dvc-site-cache"))
    monkeypatch.chdir(tmp_path)
    save_model(tmp_path / "model")
    delimited(tmp_path / "keep.csv", [HEADER, *RETAIN])

    def make(rows, *settings):
        delimited(tmp_path / "mine.csv", rows)
        init_own(tmp_path / "project", Options("model", "mine.csv", "keep.csv", settings))
        return Project(tmp_path / "project")

    return make


@pytest.mark.parametrize(
    ("selector", "found_by", "settings"),
    [
        ("facts", None, {"objective": "erase", "rounds": 1}),
        ("unspan", "unspan", {"objective": "level", "lr": 1e-3, "epochs": 2, "retain_weight": 2}),
        ("span", "influence", {"objective": "token_npo"}),
    ],
)
def test_the_api_gives_the_model_that_the_stages_do(
    init, monkeypatch, selector, found_by, settings
):
    monkeypatch.setattr("unspan.objectives.unseen_text.SAMPLES", 4)
    project = init([HEADER, *FORGET], "span.sampler.temperature=30", "span.tau=0.2")
    project.set({"runs.unspan": {"selector": selector} | settings})
    with chdir(project.root), fast_products():  # as the runner does
        for stage in list_stages(Path()):
            if stage.script not in ("evaluate", "probes", "judge", "report"):
                run_stage(stage)

    model = AutoModelForCausalLM.from_pretrained("model")
    inputs = model, AutoTokenizer.from_pretrained("model"), "mine.csv", "keep.csv"
    drawn = {"scorer": found_by, "tau": 0.2, "sampler": {"temperature": 30}}
    api.unlearn(*inputs, found_by and api.find_spans(*inputs, **drawn), **settings)
    staged = AutoModelForCausalLM.from_pretrained(project.root / "artifacts/runs/unspan")
    assert torch.equal(flat(model.parameters()), flat(staged.parameters()))


def test_init_fits_the_params_and_check_reports_on_them(init):
    names = "data.forget.columns={prompt: Frage, text: Antwort}"
    rows = [
        ["Frage", "Antwort", "subject"],
        *FORGET,
        FORGET[0],
        [RETAIN[0][0], "Nobody knows.", ""],
    ]
    project = init(rows, names, "unlearn.lr=3e-05", "runs.span_npo={selector: span}")
    params = load_params(project.root)
    run = params.runs["span_npo"]
    assert (params.prompt.template, run.lr, run.batch_size, run.epochs) == ("chat", 3e-5, 5, 24)
    assert project.run("git", "status", "--porcelain") == ""
    assert MARKER not in project.git_objects()
    output = project.run("unspan", "check")
    assert "data/input/forget.csv, row 2 and data/input/forget.csv, row 5" in output
    assert "data/input/forget.csv, row 6 and data/input/retain.csv, row 2" in output
    assert "Memory in GB" in output
    assert "Disk in GB" in output


def test_check_stops_on_a_retain_row_that_states_a_forget_fact(init, capsys):
    project = init([HEADER, ["In other words: " + RETAIN[0][0], RETAIN[0][1], ""]])
    assert "Warning: keep.csv, row 2" in capsys.readouterr().out
    output = project.run("unspan", "check", fails=True)
    assert "data/input/retain.csv, row 2" in output
    assert "data/input/forget.csv, row 2" in output


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ([["Frage", "Antwort"], ["Wer?", "Li"]], r"(?s)mine\.csv, row 2.*--set KEY=VALUE"),
        (
            [HEADER, ["Why?", "so " * 900], FORGET[0], ["How?", "so " * 900]],
            r"(?s)mine\.csv, row 2\) is \d+ tokens long.*mine\.csv, row 4",
        ),
    ],
)
def test_init_names_bad_rows_in_the_users_file_and_leaves_nothing(init, tmp_path, rows, words):
    with pytest.raises(UnspanError, match=words):
        init(rows)
    assert not (tmp_path / "project").exists()


@pytest.mark.slow
def test_facts_are_listed_and_corrected_before_anything_is_unlearned(first_repro, tmp_path):
    home = first_repro[0].root.parent
    files = "--forget", home / f"{MARKER}.xlsx", "--retain", home / "keep.csv"
    base = save_model(tmp_path / "base", width=64)
    Project(tmp_path).run("unspan", "init", "p", "--model", home / "model", "--base", base, *files)
    project = Project(tmp_path / "p")

    def values(*options):
        shown = project.run("unspan", "facts", *options, COLUMNS="200")
        return re.findall(rf"^{MARKER}son Li +(.+?) +forget-", shown, re.MULTILINE)

    first, *rest = values()
    assert not (project.root / paths.RUNS).exists()
    assert load_base(project.root / paths.TARGET).name_or_path == str(base)
    word = FORGET[0][0].split()[0]
    assert sorted(values("--strike", first.upper(), "--add", word)) == sorted([*rest, word])
    assert "is not among the values" in project.run(
        "unspan", "facts", "--strike", first, fails=True
    )
    assert "No forget row says" in project.run("unspan", "facts", "--add", "plugh", fails=True)
    assert sorted(values("--add", first, "--strike", word)) == sorted([first, *rest])
    assert project.repro("facts") == set()


@pytest.mark.parametrize(
    ("base", "words"), [("model", "is the model itself"), ("larger", "base has 700 tokens")]
)
def test_a_base_that_cannot_be_one_is_refused(tmp_path, monkeypatch, base, words):
    monkeypatch.chdir(tmp_path)
    save_model(tmp_path / "model")
    save_model(tmp_path / "larger", vocab_size=700)
    delimited(tmp_path / "forget.csv", [HEADER, *FORGET])
    with pytest.raises(UnspanError, match=words):
        init_own(Path("p"), Options("model", "forget.csv", base=base))
