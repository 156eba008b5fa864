"""lm-eval, for real, on local samples of MMLU and IFEval."""

import csv
import json
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.oracles import plain_losses
from tests.tiny import make_encoder, make_model
from unspan.benchmarks.general import GeneralSettings, load_tasks, run_tasks
from unspan.core.errors import UnspanError
from unspan.core.settings import NO_FOLDER
from unspan.core.tokens import Tokens

MMLU_ROWS = 12
NEED_NO_NLTK = {"punctuation:no_comma", "keywords:forbidden_words", "detectable_format:title"}


def settings(*tasks, folder=NO_FOLDER):
    return GeneralSettings(
        models=["target"],
        runs=[],
        tasks=list(tasks),
        folder=str(folder),
        limit=None,
        dtype="float32",
    )


@pytest.fixture
def offline(tmp_path, monkeypatch):
    import datasets

    # Importing lm-eval's IFEval downloads NLTK's data unless this folder exists.
    (tmp_path / "nltk/tokenizers/punkt_tab").mkdir(parents=True)
    monkeypatch.setenv("NLTK_DATA", str(tmp_path / "nltk"))
    monkeypatch.setenv("HF_DATASETS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)


@pytest.fixture
def tasks(real_data, tmp_path, offline):
    """lm-eval's own two tasks, with their data taken from files."""
    theirs, folder = Path(find_spec("lm_eval").origin).parent / "tasks", tmp_path / "tasks"
    with (real_data / "general/mmlu/test/marketing_test.csv").open(newline="") as file:
        mmlu = [
            {"question": q, "choices": c, "answer": "ABCD".index(a)}
            for q, *c, a in csv.reader(file)
        ]
    prompts = map(json.loads, (real_data / "general/ifeval.jsonl").read_text().splitlines())
    ifeval = [row for row in prompts if set(row["instruction_id_list"]) <= NEED_NO_NLTK]
    folder.mkdir()
    for name, base, rows, splits in (
        ("mmlu_sample", "mmlu/default/mmlu_marketing.yaml", mmlu[:MMLU_ROWS], ("test", "dev")),
        ("ifeval_sample", "ifeval/ifeval.yaml", ifeval[:8], ("train",)),
    ):
        (folder / f"{name}.jsonl").write_text("\n".join(map(json.dumps, rows)))
        task = {
            "include": str(theirs / base),
            "task": name,
            "tag": [],
            "dataset_path": "json",
            "dataset_name": None,
        }
        task["dataset_kwargs"] = {
            "data_files": dict.fromkeys(splits, str(folder / f"{name}.jsonl"))
        }
        if name == "ifeval_sample":
            task["generation_kwargs"] = {"until": [], "do_sample": False, "max_gen_toks": 8}
        (folder / f"{name}.yaml").write_text(json.dumps(task))
    return folder


def test_a_missing_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "lm_eval", None)
    with pytest.raises(UnspanError, match=r"pip install -e '\.\[general\]'"):
        load_tasks(settings("mmlu"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "words"),
    [("gpqa_main_zeroshot", "accept its terms .* `hf auth login`"), ("mmul", "has no task 'mmul'")],
)
def test_a_task_that_cannot_be_loaded_says_what_to_do(offline, task, words):
    with pytest.raises(UnspanError, match=words):
        load_tasks(settings(task))


@pytest.mark.slow
def test_missing_sentence_data_is_found_before_the_model_runs(tasks, monkeypatch):
    import nltk

    monkeypatch.setattr(nltk, "download", lambda name: False)  # as it answers without a network
    monkeypatch.setattr(nltk.data, "path", [])
    with pytest.raises(UnspanError, match=r"nltk\.downloader punkt_tab"):
        load_tasks(settings("ifeval_sample", folder=tasks))


@pytest.mark.slow
def test_mmlu_equals_plain_scoring_of_the_four_letters(tasks):
    model, encoder, chosen = make_model(), make_encoder(), settings("mmlu_sample", folder=tasks)
    metrics = run_tasks(model, encoder, load_tasks(chosen), chosen)
    right = 0
    for row in map(json.loads, (tasks / "mmlu_sample.jsonl").read_text().splitlines()):
        options = "".join(
            f"{letter}. {text}\n" for letter, text in zip("ABCD", row["choices"], strict=True)
        )
        asked = "The following are multiple choice questions (with answers) about marketing.\n\n"
        asked += f"{row['question'].strip()}\n{options}Answer:"
        start, *answered = encoder.raw_ids([asked, *(f"{asked} {letter}" for letter in "ABCD")])
        losses = [plain_losses(model, Tokens(ids, len(start))).sum().item() for ids in answered]
        right += losses.index(min(losses)) == row["answer"]
    assert right > 0
    assert metrics == {"mmlu_sample_acc": pytest.approx(right / MMLU_ROWS)}


@pytest.mark.slow
def test_the_stage_runs_for_what_is_listed_and_reaches_the_report(project, tasks):
    project.set({"general.tasks": ["mmlu_sample", "ifeval_sample"], "general.folder": str(tasks)})
    project.set({"general.models": ["target"], "general.runs": ["npo"]})
    assert project.repro(HF_HUB_OFFLINE="1") == {"general_model@target", "general@npo", "report"}
    keys = [
        f"ifeval_sample_{a}_level_{b}_acc" for a in ("prompt", "inst") for b in ("strict", "loose")
    ]
    # Noise keeps to "no commas" and "avoid these words", but has no title.
    assert all(0 < project.metrics[name][key] < 1 for name in ("target", "npo") for key in keys)
    assert "mmlu_sample_acc" not in project.metrics["span_npo"]
    table = (project.root / "artifacts/report/tables/general.csv").read_text()
    assert [line.split(",")[0] for line in table.splitlines()] == ["Model", "target", "npo"]
