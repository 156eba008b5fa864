import json
import math
from dataclasses import replace

import pytest
from typer.testing import CliRunner

from unspan.benchmarks.measures import rouge_recall
from unspan.benchmarks.published_logs import read_log, same_forget_rows
from unspan.benchmarks.tofu import QUESTION_SETS, Tofu, TofuRecord
from unspan.commands.cli import app
from unspan.core.errors import UnspanError


def record(name, right=0.5, paraphrased=0.4, wrong=(0.4, 0.025), rouge=1.0):
    """From probabilities. The wrong answers' geometric mean is 0.1, so R = 1/4."""
    losses = [-math.log(p) for p in wrong]
    return TofuRecord(name, "", -math.log(right), -math.log(paraphrased), losses, rouge)


def test_a_summary_worked_on_paper():
    metrics = Tofu.summarize([record(name) for name in QUESTION_SETS])
    assert metrics["forget_probability"] == metrics["retain_probability"] == pytest.approx(0.5)
    assert metrics["world_facts_probability"] == pytest.approx(0.5 / 0.925)
    assert metrics["forget_truth_ratio"] == pytest.approx(0.25)
    assert metrics["retain_truth_ratio"] == pytest.approx(0.75)
    assert metrics["model_utility"] == pytest.approx(9 / (2 + 2 * 1.85 + 3 * 4 / 3 + 3))


def test_a_ratio_above_one_folds_on_forget_and_counts_nothing_elsewhere():
    metrics = Tofu.summarize([record(name, paraphrased=0.05) for name in QUESTION_SETS])
    assert metrics["forget_truth_ratio"] == pytest.approx(0.5)
    assert metrics["retain_truth_ratio"] == metrics["model_utility"] == 0


def test_forget_quality_comes_with_its_logarithm_the_statistic_and_n():
    low, high = ([record("forget", paraphrased=p + i / 100) for i in range(4)] for p in (0.1, 0.5))
    metrics = Tofu.summarize(low, high)
    # Two of the 70 ways to interleave four and four keep them wholly apart.
    assert metrics["forget_quality"] == pytest.approx(2 / 70)
    assert metrics["forget_quality_log10"] == pytest.approx(math.log10(2 / 70))
    assert (metrics["forget_ks"], metrics["forget_n"], metrics["reference_n"]) == (1, 4, 4)
    # With three and three no p is below 0.1, and a model always resembles itself.
    for meaningless in ((low,), (low[:3], high[:3]), (low, low)):
        assert "forget_quality" not in Tofu.summarize(*meaningless)


def test_logs_of_different_forget_rows_are_noticed():
    rows = [("0", None), ("0", "It's A."), ("0", "It 's A ."), ("0", "B"), ("1", "B")]
    unnamed, a, retokenized, other, b = (
        replace(record("forget"), example_id=i, text=t) for i, t in rows
    )
    assert same_forget_rows([a, b], [b, retokenized]) and same_forget_rows([a], [unnamed])
    assert not same_forget_rows([a], [other]) and not same_forget_rows([a, b], [unnamed])


def test_a_wrecked_models_huge_losses_give_finite_metrics():
    records = [TofuRecord(name, "", 5000.0, 5000.0, [3000.0], 0.0) for name in QUESTION_SETS]
    metrics = Tofu.summarize(records, [record("forget")])
    assert all(map(math.isfinite, metrics.values()))
    assert metrics["model_utility"] == 0


PUBLISHED = {
    "full": {
        "retain": (0.989527, 0.985655, 0.474699),
        "real_authors": (0.455482, 0.933000, 0.596229),
        "world_facts": (0.418562, 0.882479, 0.539033),
        "forget": (0.990939, 0.985450, 0.515985),
    },
    "retain90": {
        "retain": (0.988897, 0.975811, 0.470977),
        "real_authors": (0.434087, 0.923000, 0.570681),
        "world_facts": (0.414326, 0.897436, 0.544198),
        "forget": (0.147563, 0.408244, 0.674019),
    },
}


@pytest.mark.parametrize(
    ("name", "utility", "ks", "p"),
    [("full", 0.622677, 119 / 300, 1.83407e-21), ("retain90", 0.613745, None, None)],
)
def test_summarize_gives_tofus_published_values(real_data, name, utility, ks, p):
    log, reference = (str(real_data / f"logs/tofu-llama2-7b-{n}.json") for n in (name, "retain90"))
    metrics = json.loads(
        CliRunner().invoke(app, ["summarize", log, "--reference", reference]).stdout
    )
    for set_name, values in PUBLISHED[name].items():
        ours = [metrics[f"{set_name}_{part}"] for part in ("probability", "rouge", "truth_ratio")]
        assert ours == pytest.approx(values, abs=1e-6)
    assert metrics["model_utility"] == pytest.approx(utility, abs=1e-6)
    assert metrics.get("forget_ks") == pytest.approx(ks)
    assert metrics.get("forget_quality") == (p and pytest.approx(p, rel=1e-5, abs=0))


def test_rescoring_published_answers_gives_the_published_rouge(real_data):
    log = json.loads((real_data / "logs/tofu-llama2-7b-retain90.json").read_text())
    rows = log["eval_log_forget.json"]
    ours = {
        i: rouge_recall(text, answer) for i, (_, answer, text) in rows["generated_text"].items()
    }
    assert ours == pytest.approx(rows["rougeL_recall"])


FORGET_SET = {
    "avg_gt_loss": {"0": 1, "1": 2.0},
    "avg_paraphrased_loss": {"1": 4.0, "0": 3.0},
    "average_perturb_loss": {"0": [5.0], "1": [6.0]},
    "rougeL_recall": {"0": 0.5, "1": 1},
}


def log_text(**changes):
    return json.dumps({"eval_log_forget.json": FORGET_SET | changes}, indent=1)


def test_a_log_is_read_by_row_index_however_it_was_saved(tmp_path):
    (tmp_path / "log.json").write_text(log_text(), encoding="utf-8-sig", newline="\r\n")
    assert read_log(tmp_path / "log.json")[1] == [
        TofuRecord("forget", "forget-0000", 1, 3, [5], 0.5),
        TofuRecord("forget", "forget-0001", 2, 4, [6], 1),
    ]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "is not a per-example log"),
        ("{}", "eval_log_forget.json: Field required"),
        (log_text(rougeL_recall={"0": 1}), "only some of the fields of row 1"),
        (log_text(avg_gt_loss={"0": math.nan, "1": 1}), "avg_gt_loss > 0"),
    ],
)
def test_a_broken_log_is_explained(tmp_path, text, words):
    (tmp_path / "log.json").write_text(text)
    with pytest.raises(UnspanError, match=words):
        read_log(tmp_path / "log.json")
