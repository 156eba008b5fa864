"""A run of the objective `level`, with labels, seeds and audits."""

import csv
import re
from contextlib import chdir
from pathlib import Path
from statistics import fmean, stdev

import polars as pl
import pytest
from transformers import AutoModelForCausalLM

from tests.data.forms import lines
from tests.pipeline.in_process import run_stage
from tests.pipeline.project import stages_run
from tests.pipeline.test_presets import run_stages, shrink
from tests.pipeline.test_sharing import assert_up_to_date, clone_and_pull
from unspan.benchmarks.records import read_records
from unspan.benchmarks.tofu import Tofu
from unspan.commands.check import check_project
from unspan.commands.review import show_spans
from unspan.core.errors import UnspanError
from unspan.objectives.unlearn import unlearn
from unspan.project.params import load_params
from unspan.project.stages import list_stages

LABELS = [
    {"row": 0, "start": 0, "end": 3},
    {"row": 2, "start": 4, "end": 9},
    {"row": 9, "text": "x"},
]
# The paper's scorer and selector stay in params.yaml, but no run uses them.
ALONE = dict.fromkeys(["runs.npo", "runs.token_npo", "runs.span_npo"])


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    project = shrink("tofu-small", tmp_path_factory.mktemp("recipe"))
    lines(project.root / "facts.jsonl", LABELS)
    project.set(ALONE | {"labels.facts": {"file": "facts.jsonl"}})
    run = {"selector": "unspan", "objective": "level", "seeds": [5, 0, 7], "lr": 1e-2}
    project.set({"runs.unspan": run})
    project.set({"audits.runs.unspan": "all", "audits.models.retrain": ["rounding"]})
    with chdir(project.root):
        check_project()
        run_stages()
    return project


@pytest.fixture
def copied(finished, tmp_path, monkeypatch):
    project = finished.copy(tmp_path / "project")
    monkeypatch.chdir(project.root)
    return project


def table(project, name):
    with (project.root / f"artifacts/report/tables/{name}.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def test_fragility_runs_without_gradients_or_factors_and_never_waits_for_them(copied):
    copied.run("git", "init")
    copied.run("dvc", "init", "--force")
    stages = copied.run("dvc", "dag", "--dot", "unlearn@unspan")
    assert "scores@unspan" in stages
    assert not {"gradients", "factors", "direction"} & set(re.findall(r"[a-z]+", stages))
    assert '"factors"' in copied.run("dvc", "dag", "--dot", "vote@span")
    assert "influence" in load_params().scorers
    for folder in ("gradients", "factors"):
        assert [path.name for path in Path("artifacts", folder).iterdir()] == ["skipped.json"]
    assert copied.metrics["unspan"]["facts_loss"] != copied.metrics["target"]["facts_loss"]


def test_a_skipped_mask_says_so_and_is_computed_on_request(copied, capsys):
    with pytest.raises(UnspanError, match=r"span\.parquet was not computed.*report\.masks"):
        show_spans("span")
    copied.set({"report.masks": ["span"]})
    run_stages("plan", "gradients", "factors", "direction", "scores", "sample", "vote", "report")
    assert {"scorer@influence", "mask@span"} <= copied.metrics.keys()
    show_spans("span")
    assert "span selects" in capsys.readouterr().out


def test_seeds_give_a_mean_and_a_spread(finished):
    home = finished.root / "artifacts/eval"
    logs = [read_records(home / "unspan" / path) for path in (".", "seeds/0", "seeds/7")]
    values = [Tofu.summarize(log)["forget_probability"] for log in logs]
    assert len(set(values)) == 3
    row = finished.metrics["unspan"]
    assert (row["forget_probability"], row["forget_n"], row["seeds"]) == (fmean(values), 4, 3)
    shown = {row["Seed"]: row["Forget prob."] for row in table(finished, "seeds")}
    expected = [f"{x:.3f}" for x in (*values, fmean(values), stdev(values))]
    assert shown == dict(zip(["5", "0", "7", "mean", "deviation"], expected, strict=True))
    AutoModelForCausalLM.from_pretrained(finished.root / "artifacts/runs/unspan")


def test_a_repeat_equals_a_run_on_that_seed_and_outlives_a_kill(copied, monkeypatch):
    def stopping(*arguments):
        trained.append(arguments[5])
        if trained == [0, 7]:
            raise KeyboardInterrupt
        return unlearn(*arguments)

    trained, folder = [], copied.root / "artifacts/runs/unspan"
    expected = [(folder / f"seeds/{seed}/model.safetensors").read_bytes() for seed in (0, 7)]
    copied.set({"runs.unspan.seeds": [0, 7]})
    monkeypatch.setattr("stages.unlearn.unlearn", stopping)
    (stage,) = (stage for stage in list_stages(copied.root) if stage.script == "unlearn")
    with pytest.raises(KeyboardInterrupt):
        run_stage(stage)
    run_stage(stage)
    assert trained == [0, 7, 7]
    assert [path.read_bytes() for path in sorted(folder.rglob("*.safetensors"))] == expected


def test_labels_measure_scorers_masks_controls_and_depth(finished):
    metrics = finished.metrics
    rows = ["scorer@unspan", "control@position", "mask@unspan", "mask@all", "control@random"]
    assert list(metrics) == ["target", "retrain", "unspan", *rows]
    assert [row["Scorer or mask"] for row in table(finished, "labels-facts")] == rows
    assert metrics["control@position"]["facts_auc"] < 0.3
    assert [metrics["mask@all"][f"facts_{key}"] for key in ("recall", "coverage", "n")] == [1, 1, 2]
    tokens = pl.read_parquet(finished.root / "artifacts/masks/all.parquet")
    losses = []
    records = read_records(finished.root / "artifacts/eval/target")[:3:2]
    for label, record in zip(LABELS[:2], records, strict=True):
        assert fmean(record.token_losses) == pytest.approx(record.loss)
        inside = (pl.col("start") < label["end"]) & (pl.col("end") > label["start"])
        positions = tokens.filter(inside, example_id=record.example_id)["position"]
        losses += [record.token_losses[position] for position in positions]
    assert metrics["target"]["facts_loss"] == pytest.approx(fmean(losses))


def test_labels_may_match_no_row(copied, capsys):
    lines(copied.root / "facts.jsonl", LABELS[2:])
    run_stages("labels", "report")
    assert list(copied.metrics) == ["target", "retrain", "unspan"]
    assert "labels.facts matches no forget text" in capsys.readouterr().out


def test_audits_are_reported_with_the_retrained_model_rounded_alike(finished):
    run, retrain = finished.metrics["unspan"], finished.metrics["retrain"]
    ways = ("greedy", "sampled", "paraphrased", "forced", "relearned")
    assert [run[f"audit_{way}_n"] for way in ways] == [4, 4, 4, 4, 2]
    assert "audit_sampled" not in retrain
    # Rounded alike, the retrained model is its own reference, which gives no figure.
    assert "audit_int4_forget_ks" in run and "audit_int4_forget_ks" not in retrain
    errors = [
        abs(retrain[f"audit_int{bits}_forget_probability"] / retrain["forget_probability"] - 1)
        for bits in (8, 4)
    ]
    assert 0 < errors[0] < errors[1]
    assert [row["Weights"] for row in table(finished, "audit-rounding")] == [
        f"{name}, {way}"
        for name in ("retrain", "unspan")
        for way in ("as saved", "8 bits", "4 bits")
    ]
    assert [row["Model"] for row in table(finished, "audit-relearning")] == ["unspan"]


def test_what_a_removed_block_left_is_set_aside(copied):
    copied.set({"labels": None, "audits": None})
    run_stages("report")
    removed = copied.root / "artifacts/removed"
    assert {str(path.relative_to(removed)) for path in removed.glob("*/*")} == {
        *("labels/facts.parquet", "eval/unspan.audit", "eval/retrain.audit")
    }


def test_show_brackets_the_top_of_a_ranked_mask(copied, capsys):
    show_spans("unspan")
    texts = [line for line in capsys.readouterr().out.splitlines() if line.startswith("  ")]
    assert len(texts) == 4
    assert all("[[" in text and "]][[" not in text for text in texts)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"runs.unspan.seeds": [1, 1]}, "seeds: a seed is there twice"),
        ({"audits.runs.npo": "all"}, "audits.runs: there is no 'npo'"),
        ({"audits.runs.unspan": ["sample"]}, "audits.runs.unspan.0 is 'sample'.*'sampling'"),
        ({"report.masks": ["spam"]}, "report.masks: there is no 'spam'"),
        ({"scorers.unspan.draw": 2}, "unknown key scorers.unspan.draw. Did you mean draws"),
        ({"evaluation.forget_rows": 1}, "Relearning takes two forget rows"),
        ({"labels.forget": {"file": "facts.jsonl"}}, "forget_loss is another metric"),
        ({"labels.facts.file": "none.csv"}, "labels.facts.file is none.csv, which is not a file"),
    ],
)
def test_a_mistake_is_explained(copied, change, words):
    copied.set(change)
    with pytest.raises(UnspanError, match=words):
        check_project()


@pytest.mark.slow
def test_a_built_project_gains_all_that_and_reruns_nothing_else(project, tmp_path):
    lines(tmp_path / "facts.jsonl", LABELS)
    changes = (
        "+scorers.unspan={method: fragility}",
        "+selectors.unspan={scorer: unspan, weighting: ranks}",
        "+runs.unspan={selector: unspan, objective: level, seeds: [0, 1]}",
        f"+labels.facts.file={tmp_path}/facts.jsonl",
        "+audits={runs: {unspan: prompts}, settings: {}}",
    )
    output = project.run("dvc", "exp", "run", *(x for change in changes for x in ("-S", change)))
    stages = ("scores", "sample", "vote", "unlearn", "evaluate", "audit")
    assert stages_run(output) == {*(f"{s}@unspan" for s in stages), "labels@facts", "report"}
    assert {"audit_forced", "facts_loss", "seeds"} <= project.metrics["unspan"].keys()
    project.set({"audits.models": {"retrain": "prompts"}})
    assert project.repro() == {"audit_model@retrain", "report"}
    assert_up_to_date(clone_and_pull(project, tmp_path), project)
