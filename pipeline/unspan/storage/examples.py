"""The tables that `prepare` writes."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from unspan.core.examples import Example, Question
from unspan.storage.tables import Schema, read_table, table_header, write_table

_HISTORY = pl.List(pl.Struct({"role": pl.String, "content": pl.String}))
EXAMPLES: Schema = {
    **dict.fromkeys(("example_id", "prompt", "text", "subject"), pl.String),
    "history": _HISTORY,
}
# Only these tables know where a row stood, so that saving a file in another form reruns little.
TRAINING_TEXT: Schema = {**EXAMPLES, "origin": pl.String}
QUESTIONS: Schema = {
    **dict.fromkeys(("set", "example_id", "prompt", "text"), pl.String),
    "wrong_texts": pl.List(pl.String),
    **dict.fromkeys(("paraphrased_prompt", "paraphrased_text", "subject"), pl.String),
    "history": _HISTORY,
}


def write_examples(path: Path, examples: Sequence[Example], schema: Schema = EXAMPLES) -> None:
    _write(path, schema, examples)


def read_examples(path: Path, schema: Schema = EXAMPLES) -> list[Example]:
    return [Example(**row) for row in _rows(path, schema)]


def write_questions(path: Path, questions: Sequence[Question]) -> None:
    _write(path, QUESTIONS, questions)


def read_questions(path: Path) -> list[Question]:
    return [Question(**row) for row in _rows(path, QUESTIONS)]


def _write(path: Path, schema: Schema, rows: Sequence[Example | Question]) -> None:
    """Only a table with conversations has the column `history`."""
    history = any(row.history for row in rows)
    schema = _columns(schema, history)
    write_table(path, schema, (_cells(row, schema) for row in rows), history=history)


def _columns(schema: Schema, history: bool) -> Schema:
    return {name: kind for name, kind in schema.items() if history or name != "history"}


def _cells(row: Example | Question, schema: Schema) -> list[Any]:
    history = [{"role": role, "content": content} for role, content in row.history]
    return [history if name == "history" else getattr(row, name) for name in schema]


def _rows(path: Path, schema: Schema) -> Iterable[dict[str, Any]]:
    history = table_header(path).get("history", False)
    for row in read_table(path, _columns(schema, history)).iter_rows(named=True):
        turns = row.get("history", ())
        yield row | {"history": tuple((turn["role"], turn["content"]) for turn in turns)}
