"""JSON that is read through a small window gives what `json.loads` does."""

import json
import random
from pathlib import Path

import pytest

from unspan.core.errors import UnspanError
from unspan.data.json_rows import json_rows


def read(text, size):
    pieces = (text[start : start + size] for start in range(0, len(text), size))
    return list(json_rows(Path("a.json"), pieces))


@pytest.mark.parametrize("size", [1, 2, 7, 40])
def test_any_window_gives_the_same_rows(monkeypatch, size):
    monkeypatch.setattr("unspan.data.json_rows.WINDOW", size)
    draw = random.Random(size)
    cells = [1234.5e-8, 10**20, True, None, 'é😀"\\\n' * 9, [1, [2]], "", float("-inf")]
    rows = [draw.choice([*cells[:5], {"a": draw.sample(cells, 3)}]) for _ in range(60)]
    for indent in (None, 2):
        assert [row for _, row in read(json.dumps(rows, indent=indent), size)] == rows
    by_line = read("\n\n".join(map(json.dumps, rows)), size)
    assert by_line == [(f"line {2 * n + 1}", row) for n, row in enumerate(rows)]


@pytest.mark.parametrize(
    ("ending", "words"),
    [
        ("", "line 31: Expecting value"),
        ("1 2]", "line 31: Expecting ','"),
        ('"open]', "line 31: Unterminated string"),
        ("1]\n[2]", "line 32: Extra data"),
    ],
)
def test_a_fault_late_in_a_long_array_is_named_with_its_line(monkeypatch, ending, words):
    monkeypatch.setattr("unspan.data.json_rows.WINDOW", 16)
    with pytest.raises(UnspanError, match=words):
        read("[" + '{"a": 1},\n' * 30 + ending, 5)
