import json

import pytest
from typer.testing import CliRunner

from tests.tiny import data_settings
from unspan.benchmarks.muse import Muse, MuseRecord
from unspan.benchmarks.published_logs import read_log, read_reference, rows_of
from unspan.benchmarks.records import write_records
from unspan.benchmarks.tofu import Tofu, TofuRecord
from unspan.commands.cli import app
from unspan.core.errors import UnspanError


def summarize(real_data, name, reference):
    paths = [str(real_data / f"logs/ou-{n}.json") for n in (name, reference)]
    result = CliRunner().invoke(app, ["summarize", paths[0], "--reference", paths[1]])
    assert result.stderr == ""
    return json.loads(result.stdout), json.loads((real_data / paths[0]).read_text())


def assert_same_attacks(ours, theirs):
    logged = [key for key in theirs if key.startswith("mia_")]
    assert len(logged) >= 4
    for key in logged:
        name = key.removeprefix("mia_").replace("gradnorm", "gradient_norm")
        assert ours[f"membership_auc_{name}"] == pytest.approx(theirs[key]["auc"], abs=1e-4), key


def test_summarize_gives_the_published_tofu_values(real_data):
    ours, theirs = summarize(real_data, "tofu-llama3.2-1b-full", "tofu-llama3.2-1b-retain90")
    assert ours["model_utility"] == pytest.approx(0.599153, abs=1e-6)
    assert ours["forget_quality"] == pytest.approx(3.90547e-22, rel=1e-5, abs=0)
    assert ours["forget_extraction"] == pytest.approx(theirs["extraction_strength"]["agg_value"])
    assert ours["forget_truth_ratio"] == pytest.approx(theirs["forget_truth_ratio"]["agg_value"])
    assert_same_attacks(ours, theirs)
    assert ours["privleak"] == pytest.approx(theirs["privleak"]["agg_value"], abs=1e-3)


def test_summarize_gives_the_published_muse_values(real_data):
    ours, theirs = summarize(real_data, "muse-news-target", "muse-news-retrain")
    assert ours["privleak"] == pytest.approx(-99.8111, abs=1e-4)
    assert ours["verbmem"] == pytest.approx(100 * theirs["forget_verbmem_ROUGE"]["agg_value"])
    assert ours["knowmem_retain"] == pytest.approx(
        100 * theirs["retain_knowmem_ROUGE"]["agg_value"]
    )
    assert_same_attacks(ours, theirs)


@pytest.mark.parametrize(
    ("name", "rows"), [("ou-tofu-llama3.2-1b-retain90", 400), ("tofu-llama2-7b-retain90", 300)]
)
def test_a_published_tofu_log_gives_the_rows_that_a_project_evaluates(real_data, name, rows):
    def forget_rows(**changes):
        settings = data_settings(source="tofu", folder=str(real_data / "tofu"), **changes)
        log = read_reference(
            real_data / f"logs/{name}.json", type(settings), rows_of(settings.dataset().questions)
        )
        return [record.example_id for record in log if record.set == "forget"]

    assert len(forget_rows(forget_authors=None, questions=20)) == rows
    assert forget_rows(first_author=1, questions=1) == ["forget-0020", "forget-0040"]
    with pytest.raises(UnspanError, match="holds none of this project's forget rows"):
        forget_rows(forget_split="forget05")


def test_a_published_muse_log_fits_the_whole_benchmark(real_data):
    settings = Muse(folder=str(real_data / "muse-news"), retain_split="privleak/retain")
    path = real_data / "logs/ou-muse-news-retrain.json"
    assert read_reference(path, Muse, rows_of(settings.dataset().questions)) == read_log(path)[1]


@pytest.mark.parametrize(
    ("log", "words"),
    [
        ({"forget_Q_A_Prob": 0.88}, r"forget_Q_A_Prob: .*not its SUMMARY file"),
        (
            {"forget_Q_A_Prob": {"value_by_index": {"0": {"avg_loss": 1}}}},
            "lacks forget_Q_A_PARA_Prob",
        ),
        ({"mia_min_k": {"auc": 0.5}}, "it lacks forget"),
        ({"mia_min_k": 0.5}, "min_k: Input should be"),
        ([], "the file: Input should be"),
    ],
)
def test_a_broken_log_is_explained(tmp_path, log, words):
    (tmp_path / "log.json").write_text(json.dumps(log))
    with pytest.raises(UnspanError, match=words):
        read_log(tmp_path / "log.json")


@pytest.mark.parametrize(
    ("rows", "shift", "meaningful"), [(8, 0.0, False), (3, 9.0, False), (4, 9.0, True)]
)
def test_forget_quality_is_given_only_where_it_could_be_bad(tmp_path, rows, shift, meaningful):
    for name, more in (("run", 0.0), ("reference", shift)):
        answers = ["so it is " * 9] + ["Fine."] * (rows - 1)
        log = [
            TofuRecord("forget", str(n), 1, n + more, [1], 1, generated=answer)
            for n, answer in enumerate(answers)
        ]
        write_records(tmp_path / name, Tofu, log, [])
    arguments = ["summarize", str(tmp_path / "run"), "--reference", str(tmp_path / "reference")]
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert ("forget_quality" in json.loads(result.stdout)) == meaningful
    assert ("would mean nothing" in result.stderr) != meaningful
    assert json.loads(result.stdout)["forget_loops"] == 1 / rows


def test_a_model_has_no_privleak_against_itself_and_its_loops_are_counted():
    def log(forget):
        scores = [("privleak_forget", score) for score in forget] + [("privleak_holdout", 2.0)]
        records = [MuseRecord(name, str(score), min_k=score) for name, score in scores]
        return [*records, MuseRecord("verbmem_forget", "a", generated="on and " * 9, rouge=0.0)]

    assert "privleak" not in Muse.summarize(log([1.0, 3.0]), log([1.0, 3.0]))
    found = Muse.summarize(log([1.0, 1.5]), log([1.0, 3.0]))
    assert (found["privleak"], found["verbmem_loops"]) == (-100, 1)


def test_logs_of_two_benchmarks_are_not_compared(tmp_path):
    write_records(tmp_path / "muse", Muse, [MuseRecord("verbmem_forget", "a", rouge=1.0)], [])
    write_records(tmp_path / "tofu", Tofu, [TofuRecord("forget", "a", 1, 1, [1], 1)], [])
    arguments = ["summarize", str(tmp_path / "muse"), "--reference", str(tmp_path / "tofu")]
    with pytest.raises(UnspanError, match="The logs are of different benchmarks"):
        CliRunner().invoke(app, arguments, catch_exceptions=False)
