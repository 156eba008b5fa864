import pytest

from tests.data.forms import delimited, lines
from tests.tiny import preset_params
from unspan.core.errors import UnspanError
from unspan.core.examples import Example
from unspan.data.span_files import read_label_file

FORGET = [Example("forget-0000", "Who?", "It is Ada."), Example("forget-0003", "Where?", "In Oslo")]


def read(tmp_path, *rows):
    lines(tmp_path / "labels.jsonl", rows)
    return read_label_file(tmp_path / "labels.jsonl", FORGET, "UTF-8", "labels.x.")


def test_rows_are_named_by_id_or_by_number(tmp_path):
    found = read(
        tmp_path,
        {"row": 0, "entity": "Ada", "start": 6, "end": 9},
        {"example_id": "forget-0003", "text": "Oslo"},
        {"row": 3, "marked": "[[In]] Oslo"},
    )
    assert found == ({"forget-0000": [(6, 9)], "forget-0003": [(3, 7), (0, 2)]}, 0)


def test_a_spreadsheet_gives_the_same(tmp_path):
    rows = [["Row", "Entity", "Start", "End"], ["0", "Ada", "6", "9"], ["3", "Oslo", "", ""]]
    delimited(tmp_path / "labels.csv", rows, delimiter=";")
    found, _ = read_label_file(tmp_path / "labels.csv", FORGET, "UTF-8", "labels.x.")
    assert found == {"forget-0000": [(6, 9)], "forget-0003": [(3, 7)]}


def test_an_entity_at_its_offsets_may_be_spaced_or_composed_otherwise(tmp_path):
    lines(tmp_path / "labels.jsonl", [{"row": 0, "entity": " Zu\u0308rich ", "start": 3, "end": 9}])
    forget = [Example("forget-0000", "Where?", "In Z\u00fcrich")]
    found = read_label_file(tmp_path / "labels.jsonl", forget, "UTF-8", "labels.x.")
    assert found == ({"forget-0000": [(3, 9)]}, 0)


def test_labels_of_other_rows_and_other_splits_are_counted_and_left_out(tmp_path):
    others = {"row": 1, "start": 0, "end": 2}, {"row": 3, "entity": "Rome", "start": 3, "end": 7}
    assert read(tmp_path, *others, {"example_id": "x", "text": "Ada"}) == ({}, 3)


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ({"start": 0, "end": 2}, "give the `example_id` or the `row`"),
        ({"row": "x"}, "`row` is missing, empty or of the wrong type. Mend it"),
        ({"row": 0, "start": 5, "end": 50}, "is not a span of forget-0000"),
        ({"example_id": "forget-0000", "text": "Bob"}, "'Bob' is not in forget-0000"),
    ],
)
def test_a_faulty_label_is_named(tmp_path, row, words):
    with pytest.raises(UnspanError, match=f"labels.jsonl, line 1.*{words}"):
        read(tmp_path, row)


def test_the_public_entity_labels_fit_tofu(real_data):
    data = preset_params("tofu-small").data
    data = data.model_copy(update={"folder": str(real_data / "tofu"), "questions": 20})
    file = real_data / "labels/tofu-forget10-entities.jsonl"
    labels, others = read_label_file(file, data.dataset().forget, "UTF-8", "labels.x.")
    assert (len(labels), others) == (180, 0)
