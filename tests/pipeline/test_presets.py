"""Every preset runs for a few steps on a tiny model of its family, in this process."""

import json
import math
from pathlib import Path

import pytest

from tests.pipeline.in_process import run_stage
from tests.pipeline.project import Project
from tests.tiny import save_model, write_lume, write_muse, write_tofu, write_wmdp
from unspan.commands.check import check_project
from unspan.core.artifacts import read_mask
from unspan.core.errors import UnspanError
from unspan.core.history import read_history
from unspan.masks.samplers import Writer
from unspan.project import presets
from unspan.project.params import load_params
from unspan.project.stages import list_stages
from unspan.project.template import copy_template

_TOFU = {"model_utility", "forget_quality", "retain_extraction_paraphrased"}
FIGURES = {
    "fictional": _TOFU,
    "tofu": _TOFU | {"membership_auc_gradient_norm"},
    "muse": {"verbmem", "knowmem_forget", "knowmem_retain", "membership_auc_gradient_norm"},
    "lume": {"forget_completions_task3", "retain_questions", "membership_auc_zlib"},
    "wmdp": {"retain_probability"},
}


def shrink(name, home):
    """Change sizes and sources, and nothing that makes the preset what it is."""
    project = Project(home)
    copy_template(home)
    (home / "params.yaml").write_text(presets.preset_text(name))
    params = load_params(home)
    kind = "sentencepiece" if "llama2" in name else "bytes"
    base = str(save_model(home / "base", "qwen2" if "qwen" in name else "llama", kind))
    changes = {"finetune.epochs": 1, "unlearn.epochs": 1, "span.sampler.max_new_tokens": 3}
    changes |= {"evaluation.max_new_tokens": 4, "evaluation.other_rows": 2}
    # A tiny model finds no span by agreement, so keep whatever one sample covers.
    changes |= {"span.sampler.temperature": 30, "span.tau": 0.1, "span.sampler.words": 1}
    changes |= {"runs.unspan.rounds": 1, "scorers.unspan.draws": 1}
    changes |= {"runs.unspan.depth": 2.0}  # or a random model would have no fact to lose
    changes |= {"general.models": [], "general.runs": []}
    for model in params.models:
        changes |= {f"models.{model}.folder": base, f"models.{model}.tokenizer": base}
    if "su_lm" in params.baselines:
        assistant = str(save_model(home / "assistant", "gpt2"))
        changes |= {"baselines.su_lm.assistant": assistant, "baselines.su_lm.gamma": 0.0}
    if params.data.name == "lume":
        changes |= {"data.folder": str(write_lume(home / "lume")), "data.documents": 1}
    elif params.data.name == "wmdp":
        changes |= {"data.folder": str(write_wmdp(home / "wmdp")), "data.tokenizer": base}
        changes |= {"data.tokens": 24, "runs.rmu.layer": 0}
        changes["runs.rmu.weights"] = params.runs["rmu"].weights.replace("567", "0")
    elif params.data.name.startswith("muse"):
        changes |= {"data.folder": str(write_muse(home / "muse")), "prompt.window": 16}
        if params.data.tokens:
            changes |= {"data.texts": 2, "data.tokens": 24, "data.tokenizer": base}
    else:
        changes |= {"data.forget_authors": 1, "data.retain_authors": 1, "data.questions": 4}
        if params.data.name == "tofu":
            changes["data.folder"] = str(write_tofu(home / "tofu"))
    project.set(changes)
    return project


def run_stages(*scripts):
    for stage in list_stages(Path()):
        if stage.script in scripts or not scripts:
            run_stage(stage)


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("unspan.objectives.unseen_text.SAMPLES", 4)
    return tmp_path


@pytest.mark.parametrize("name", presets.names())
def test_a_preset_runs(home, name, monkeypatch):
    project = shrink(name, home)
    params = load_params(home)
    if params.span.sampler.method == "generate":
        let_some_samples_match(monkeypatch)
    check_project()
    run_stages()
    metrics = project.metrics
    assert list(metrics) == [*params.models, *params.runs]
    expected = FIGURES[params.data.name.removesuffix("_books")]
    for run in params.runs:
        assert any(step.get("forget") for step in read_history(home / "artifacts/eval" / run))
        assert metrics[run]["forget_probability"] != metrics["target"]["forget_probability"]
    # Unless they are fine-tuned, the two models here are the same, and cannot be compared.
    alike = {"retrain"} if params.models["target"].finetune else {"retrain", "target"}
    for model, row in metrics.items():
        assert expected - row.keys() == expected & ({"forget_quality"} if model in alike else set())
        assert all(map(math.isfinite, row.values()))
    notes = json.loads((home / "artifacts/report/notes.json").read_text())["notes"]
    assert any("KnowMem carries no signal" in note for note in notes) == name.startswith(
        "muse-small"
    )
    assert any("match nothing" in note for note in notes) == (
        params.span.sampler.method == "generate" and "span" in params.built_masks
    )


def let_some_samples_match(monkeypatch):
    """A random model writes noise. Put the asked word in place of one line in K."""
    write = Writer.write

    def with_one_hit(self, entries, uniform):
        lines = write(self, entries, uniform)
        lines[:: self.k] = [entry.split("\nWord: ")[1].split("\n")[0] for entry in entries]
        return lines

    monkeypatch.setattr(Writer, "write", with_one_hit)


def test_a_log_stands_in_for_the_retrained_model_and_a_file_gives_a_mask(home):
    project = shrink("tofu-small", home)
    (home / "spans.jsonl").write_text('{"example_id": "forget-0001", "start": 0, "end": 1}')
    project.set({"span_files": {"mine": {"file": "spans.jsonl"}}, "runs.npo.selector": "mine"})
    run_stages()
    mask = read_mask(home / "artifacts/masks/mine.parquet", None)
    assert [(row.values[0], sum(row.values)) for row in mask] == [(0, 0), (1, 1), (0, 0), (0, 0)]

    with_model = project.metrics
    (home / "artifacts/eval/retrain/records.parquet").rename("log.parquet")
    project.set({"models.retrain": None, "report.reference_log": "log.parquet"})
    check_project()
    run_stages("report")
    assert project.metrics == with_model
    assert "retrain is read from log.parquet" in (home / "artifacts/report/index.html").read_text()
    project.set({"data.first_author": 1, "span_files": {}, "runs.npo": None})
    with pytest.raises(UnspanError, match="holds none of this project's forget rows"):
        check_project()


def test_chosen_metrics_are_followed_through_the_epochs_and_change_no_weight(home):
    project = shrink("tofu-small", home)
    project.set({"unlearn.epochs": 2, "runs.token_npo": None, "runs.span_npo": None})
    run_stages()
    plain, plot = project.metrics, home / "artifacts/plots/epochs.json"
    assert json.loads(plot.read_text()) == []
    project.set({"report.each_epoch": ["forget_probability", "forget_ks"]})
    run_stages("tracking", "unlearn", "evaluate", "report")
    assert project.metrics == plain
    points = {
        (p["model"], p["metric"], p["epoch"]): p["value"] for p in json.loads(plot.read_text())
    }
    curve = [points["npo", "forget_probability", epoch] for epoch in (0, 1, 2)]
    assert curve[0] == plain["target"]["forget_probability"] > curve[1] > curve[2]
    assert curve[2] == pytest.approx(plain["npo"]["forget_probability"])
    assert points["unspan", "forget_ks", 1] == plain["unspan"]["forget_ks"]
    assert points["retrain", "forget_probability", 2] == plain["retrain"]["forget_probability"]
    project.set({"report.each_epoch": ["forget_prob"]})
    with pytest.raises(
        UnspanError, match=r"names forget_prob, .* Choose from .*forget_probability"
    ):
        run_stages("report")
