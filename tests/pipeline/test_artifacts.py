"""What one `dvc repro` leaves behind."""

import csv
import json
import math

import polars as pl
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, AutoTokenizer

from tests.pipeline.project import stages_run


def table(built, name):
    return pl.read_parquet(built.root / "artifacts" / f"{name}.parquet")


def test_every_stage_runs_and_the_run_ends_with_the_table_and_the_path(first_repro):
    project, output = first_repro
    assert stages_run(output) == {
        *("prepare", "model@target", "model@retrain", "gradients", "factors", "scores@influence"),
        *("sample@influence", "vote@span", "select@all", "unlearn@npo", "unlearn@span_npo"),
        *("evaluate@npo", "evaluate@span_npo", "evaluate_model@target", "evaluate_model@retrain"),
        *("direction@influence", "report"),
    }
    ending = output[output.index("Running stage 'report'") :]
    assert f"{project.metrics['span_npo']['forget_probability']:.3f}" in ending
    assert f"Report: {project.root.resolve()}/artifacts/report/index.html" in ending
    assert project.run("unspan", "results") in ending


def test_tables_have_their_documented_columns(built):
    columns = {
        "data/forget": "example_id prompt text subject",
        "data/retain": "example_id prompt text subject",
        "scores/influence": "example_id position token_id start end score",
        "spans/influence": "example_id anchor sample start end unmatched",
        "masks/span": "example_id position start end weight",
        "masks/all": "example_id position start end weight",
    }
    assert {name: " ".join(table(built, name).columns) for name in columns} == columns


def test_scores_and_masks_have_a_row_for_each_token_of_each_text(built):
    scores = table(built, "scores/influence")
    tokenizer = AutoTokenizer.from_pretrained(built.root / "artifacts/models/target")
    for example_id, _, text, _ in table(built, "data/forget").iter_rows():
        rows = scores.filter(example_id=example_id)
        assert tokenizer.decode(rows["token_id"].to_list()) == f" {text}</s>"
        assert "".join(text[a:b] for a, b in zip(rows["start"], rows["end"], strict=True)) == text
    keys = ["example_id", "position", "start", "end"]
    assert table(built, "masks/span")[keys].equals(scores[keys])
    assert set(table(built, "masks/span")["weight"]) == {0, 1}
    assert set(table(built, "masks/all")["weight"]) == {1}
    assert set(table(built, "spans/influence").group_by("example_id", "anchor").len()["len"]) == {
        10
    }


def test_a_run_opens_with_transformers_and_the_direction_fits_it(built):
    run = built.root / "artifacts/runs/span_npo"
    model = AutoModelForCausalLM.from_pretrained(run)
    assert str(model.dtype) == "torch.float32"
    assert AutoTokenizer.from_pretrained(run).eos_token == "</s>"
    direction = load_file(built.root / "artifacts/direction/influence.safetensors")
    assert {name: tensor.shape for name, tensor in direction.items()} == {
        name: parameter.shape for name, parameter in model.named_parameters() if ".mlp." in name
    }


def test_metrics_show_learning_and_forgetting(built):
    metrics = built.metrics
    assert list(metrics) == ["target", "retrain", "npo", "span_npo"]
    assert all(math.isfinite(value) for row in metrics.values() for value in row.values())
    for name in ("retrain", "npo", "span_npo"):
        assert metrics[name]["forget_probability"] < metrics["target"]["forget_probability"]
    assert "forget_quality" in metrics["npo"] and "forget_quality" not in metrics["retrain"]


def test_summarize_repeats_the_metrics_from_our_own_records(built):
    logs = ("artifacts/eval/npo", "--reference", "artifacts/eval/retrain/records.parquet")
    assert json.loads(built.run("unspan", "summarize", *logs)) == built.metrics["npo"]


def test_show_marks_the_selected_spans(built):
    texts = table(built, "data/forget")["text"]
    assert all(
        f"[[{text}]]" in built.run("unspan", "show", "--selector", "all") for text in texts[:2]
    )
    shown = built.run("unspan", "show")
    assert "[[" in shown
    assert all(text in shown.replace("[[", "").replace("]]", "") for text in texts)
    assert "Choose from: span, facts, all" in built.run(
        "unspan", "show", "--selector", "x", fails=True
    )


def test_the_report_has_its_tables_and_figures_as_files(built):
    report = built.root / "artifacts/report"
    with (report / "tables/results.csv").open(newline="") as file:
        rows = {row["Model"]: row["Forget prob."] for row in csv.DictReader(file)}
    assert rows == {name: f"{row['forget_probability']:.3f}" for name, row in built.metrics.items()}
    assert {path.name for path in report.glob("*.svg")} == {"figure1.svg", "curves.svg"}
    assert {path.stem for path in report.glob("tables/*.tex")} == {
        *("results", "extraction", "details", "membership", "masks", "settings", "answers")
    }
