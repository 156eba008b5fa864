import json

import pytest

from tests.data.forms import delimited, workbook
from unspan.core.errors import UnspanError
from unspan.core.examples import Example
from unspan.core.tokens import covered
from unspan.data.span_files import read_span_file

FORGET = [Example("a", "", "Zoë (C++) met Zoë."), Example("b", "", "Nothing.")]


def read(tmp_path, *rows, **saving):
    path = tmp_path / "spans.jsonl"
    lines = (json.dumps({"example_id": "a"} | row, ensure_ascii=False) for row in rows)
    path.write_text("\n\n".join(lines), **{"encoding": "utf-8"} | saving)
    return read_span_file(path, FORGET)


def test_spans_are_offsets_or_every_occurrence_of_a_text(tmp_path):
    rows = (
        {"text": "Zoë"},
        {"text": "(C++)"},
        {"start": 10.0, "end": "13", "text": "met", "note": 1},
    )
    expected = {"a": [(0, 3), (14, 17), (4, 9), (10, 13)], "b": []}
    assert read(tmp_path, *rows) == expected
    assert read(tmp_path, *rows, encoding="utf-8-sig", newline="\r\n") == expected


def test_a_span_selects_each_token_that_it_overlaps():
    tokens = [(0, 3), (3, 7), (7, 12), (12, 17), (17, 17)]
    assert covered(tokens, [(6, 8), (16, 17)]) == [False, True, True, True, False]
    assert covered(tokens, [(3, 7)]) == [False, True, False, False, False]


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ({"example_id": "c", "text": "x"}, "line 3: the forget set has no example 'c'"),
        ({"text": "zoe"}, "line 3: 'zoe' is not in a"),
        ({"marked": "[[Zoë (C++) met Zoë."}, r"line 3: a \[\[ is never closed"),
        ({"marked": "Zoë]] (C++) met Zoë."}, "line 3: a ]] stands out of turn"),
        ({"marked": "[[Zoe]] (C++) met Zoë."}, "line 3: the text between the marks was changed"),
        ({"start": 1}, "line 3: give `start` and `end`"),
        ({"start": 3, "end": 99}, "line 3: 3 to 99 is not a span of a"),
        ({"start": 0, "end": 2, "text": "Zoë"}, "line 3: those offsets give 'Zo'"),
        ({"start": 0.5, "end": 2}, "line 3: `start` is missing, empty or of the wrong type"),
    ],
)
def test_a_bad_row_is_named(tmp_path, row, words):
    with pytest.raises(UnspanError, match=words):
        read(tmp_path, {"text": "met"}, row)


def test_an_empty_file_is_refused(tmp_path):
    with pytest.raises(UnspanError, match="holds no span"):
        read(tmp_path)


@pytest.mark.parametrize("name", ["spans.csv", "spans.xlsx"])
@pytest.mark.parametrize("guard", ["'", ""])
def test_marks_are_read_as_a_spreadsheet_saves_them(tmp_path, name, guard):
    forget = [Example("a", "", "=1+[1] is\ntwo"), Example("b", "", "007")]
    rows = [
        ["Example ID", "marked"],
        ["a ", guard + "=[[1+\\[1\\]]] is\r\n[[two]] "],
        [],
        ["b", "7"],
    ]
    if name.endswith("csv"):
        delimited(tmp_path / name, rows, "utf-8-sig", delimiter=";")
    else:
        workbook(tmp_path / name, Sheet=[[c.replace("\r", "") for c in row] for row in rows])
    assert read_span_file(tmp_path / name, forget) == {"a": [(1, 6), (10, 13)], "b": []}
