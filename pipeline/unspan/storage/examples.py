"""The tables that `prepare` writes."""

from collections.abc import Iterable
from dataclasses import astuple
from pathlib import Path

import polars as pl

from unspan.core.examples import Example, Question
from unspan.storage.tables import Schema, read_table, write_table

EXAMPLES: Schema = dict.fromkeys(("example_id", "prompt", "text", "subject"), pl.String)
QUESTIONS: Schema = {
    **dict.fromkeys(("set", "example_id", "prompt", "text"), pl.String),
    "wrong_texts": pl.List(pl.String),
    "paraphrased_prompt": pl.String,
    "paraphrased_text": pl.String,
}


def write_examples(path: Path, examples: Iterable[Example]) -> None:
    write_table(path, EXAMPLES, map(astuple, examples))


def read_examples(path: Path) -> list[Example]:
    return [Example(*row) for row in read_table(path, EXAMPLES)[0].iter_rows()]


def write_questions(path: Path, questions: Iterable[Question]) -> None:
    write_table(path, QUESTIONS, map(astuple, questions))


def read_questions(path: Path) -> list[Question]:
    return [Question(*row) for row in read_table(path, QUESTIONS)[0].iter_rows()]
