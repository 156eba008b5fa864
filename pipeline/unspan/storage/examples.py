"""The tables that `prepare` writes."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import polars as pl

from unspan.core.examples import Example, Question
from unspan.storage.tables import Schema, read_table, write_table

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


def write_examples(path: Path, examples: Iterable[Example], schema: Schema = EXAMPLES) -> None:
    write_table(path, schema, (_cells(example, schema) for example in examples))


def read_examples(path: Path, schema: Schema = EXAMPLES) -> list[Example]:
    return [Example(**row) for row in _rows(path, schema)]


def write_questions(path: Path, questions: Iterable[Question]) -> None:
    write_table(path, QUESTIONS, (_cells(question, QUESTIONS) for question in questions))


def read_questions(path: Path) -> list[Question]:
    return [Question(**row) for row in _rows(path, QUESTIONS)]


def _cells(row: Example | Question, schema: Schema) -> list[Any]:
    history = [{"role": role, "content": content} for role, content in row.history]
    return [history if name == "history" else getattr(row, name) for name in schema]


def _rows(path: Path, schema: Schema) -> Iterable[dict[str, Any]]:
    for row in read_table(path, schema)[0].iter_rows(named=True):
        yield row | {"history": tuple((turn["role"], turn["content"]) for turn in row["history"])}
