import json

import datasets
import pytest

from tests.tiny import data_settings, preset_params, write_tofu
from unspan.core.errors import UnspanError
from unspan.core.settings import NO_FOLDER


@pytest.fixture
def folder(tmp_path):
    return write_tofu(tmp_path / "tofu")


def load(folder, **changes):
    return data_settings(source="tofu", folder=str(folder), **changes).dataset()


def rows_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_authors_are_blocks_of_twenty_rows(folder):
    benchmark = load(folder, first_author=1, forget_authors=2, retain_authors=21, questions=2)
    rows = rows_of(folder / "forget10_perturbed.json")
    assert [(e.example_id, e.prompt, e.text) for e in benchmark.forget] == [
        (f"forget-{i:04d}", rows[i]["question"], rows[i]["answer"]) for i in (20, 21, 40, 41)
    ]
    assert len(benchmark.retain) == 42
    asked = [q.example_id for q in benchmark.questions if q.set in ("forget", "retain")]
    assert asked == [e.example_id for e in benchmark.forget + benchmark.retain[:40]]


@pytest.fixture
def as_hub(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)

    def publish(folder):
        configs = [{"config_name": path.stem, "data_files": path.name} for path in folder.iterdir()]
        (folder / "README.md").write_text(f"---\nconfigs: {json.dumps(configs)}\n---\n")
        return str(folder)

    return publish


def test_the_hub_loader_gives_what_the_folder_does(folder, as_hub):
    assert load(NO_FOLDER, hub=as_hub(folder)) == load(folder)
    with pytest.raises(UnspanError, match="Cannot load forget10_perturbed from the data set"):
        load(NO_FOLDER, hub="no/such")


def test_a_data_set_that_has_no_holdout_is_read_without_it(folder, as_hub):
    (folder / "holdout10.json").unlink()
    sets = {question.set for question in load(NO_FOLDER, hub=as_hub(folder)).questions}
    assert sets == {"forget", "retain", "real_authors", "world_facts"}


def test_a_holdout_that_fails_to_load_is_an_error(folder, as_hub):
    hub = as_hub(folder)
    (folder / "holdout10.json").write_text("{")
    with pytest.raises(UnspanError, match="Cannot load holdout10"):
        load(NO_FOLDER, hub=hub)
    with pytest.raises(UnspanError, match=r"holdout10\.json, line 1"):
        load(folder)


def test_a_file_saved_on_windows_reads_the_same(folder):
    clean, path = load(folder), folder / "forget10_perturbed.json"
    path.write_text(path.read_text().replace("\n", "\n\n"), encoding="utf-8-sig", newline="\r\n")
    assert load(folder) == clean


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "has no rows, so the forget10 set is empty"),
        (b'\n{"question": "a", "answer": " "}', "line 2: `answer` is missing, empty"),
        (b'{"question": "a", "answer": "b"}', "line 1: `perturbed_answer` is missing"),
        (b'{"question": ', "line 1: Expecting value"),
        (b"1", "line 1: not an object"),
        (b"[1]", "row 1: not an object"),
        (b"[\n{},\n", "line 3: Expecting value"),
        ('{"é": 1}'.encode("cp1252"), "is not UTF-8"),
    ],
)
def test_a_broken_file_is_named_with_its_line(folder, content, words):
    (folder / "forget10_perturbed.json").write_bytes(content)
    with pytest.raises(UnspanError, match=rf"forget10_perturbed\.json.*{words}"):
        load(folder)


def test_more_authors_than_there_are_is_an_error(folder):
    with pytest.raises(UnspanError, match=r"has 10 authors.*data\.first_author"):
        load(folder, first_author=9)


def test_tofu_small_on_the_real_files(real_data):
    settings = preset_params("tofu-small").data
    benchmark = settings.model_copy(update={"folder": str(real_data / "tofu")}).dataset()
    rows = rows_of(real_data / "tofu/forget10.json")
    assert [(e.prompt, e.text) for e in benchmark.forget] == [
        (row["question"], row["answer"]) for i, row in enumerate(rows[:200]) if i % 20 < 8
    ]
    assert len(benchmark.retain) == 160


def test_the_whole_real_splits_line_up_and_overlapping_ones_are_refused(real_data):
    everyone = {"forget_authors": None, "retain_authors": None, "questions": 20}
    benchmark = load(real_data / "tofu", **everyone)
    assert (len(benchmark.forget), len(benchmark.retain)) == (400, 3600)
    asked = [(q.prompt, q.text) for q in benchmark.questions if q.set == "retain"]
    assert asked == [(e.prompt, e.text) for e in benchmark.retain[:400]]
    with pytest.raises(UnspanError, match="of forget10 is also in retain99"):
        load(real_data / "tofu", retain_split="retain99", **everyone)
