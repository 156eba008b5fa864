"""The tables that stages hand on: examples, questions, labels, scores, spans and masks."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from unspan.core.errors import UnspanError
from unspan.core.examples import Example, Question
from unspan.core.parquet import Schema, read_table, table_header, write_columns, write_table
from unspan.core.tokens import (
    NO_SPAN,
    UNMATCHED,
    AnchorSpans,
    Encoded,
    Labels,
    Range,
    Samples,
    Tokenization,
    TokenValues,
    Votes,
)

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

LABELS: Schema = {"example_id": pl.String, "start": pl.Int32, "end": pl.Int32}
VOTES: Schema = {
    "example_id": pl.String,
    "scores": pl.List(pl.Float64),
    "anchors": pl.List(pl.Boolean),
    "shares": pl.List(pl.Float64),
    **dict.fromkeys(("samples", "unmatched"), pl.Int32),
}


def write_examples(
    path: Path, examples: Sequence[Example], schema: Schema = EXAMPLES, **fields: Any
) -> None:
    _write_examples(path, schema, examples, fields)


def read_examples(path: Path, schema: Schema = EXAMPLES) -> list[Example]:
    return [Example(**row) for row in _read_examples(path, schema)]


def write_questions(path: Path, questions: Sequence[Question], **fields: Any) -> None:
    _write_examples(path, QUESTIONS, questions, fields)


def read_questions(path: Path) -> list[Question]:
    return [Question(**row) for row in _read_examples(path, QUESTIONS)]


def _write_examples(
    path: Path, schema: Schema, rows: Sequence[Example | Question], fields: Mapping[str, Any]
) -> None:
    """Only a table with conversations has the column `history`."""
    history = any(row.history for row in rows)
    schema = _columns(schema, history)
    write_table(path, schema, (_cells(row, schema) for row in rows), history=history, **fields)


def _columns(schema: Schema, history: bool) -> Schema:
    return {name: kind for name, kind in schema.items() if history or name != "history"}


def _cells(row: Example | Question, schema: Schema) -> list[Any]:
    history = [{"role": role, "content": content} for role, content in row.history]
    return [history if name == "history" else getattr(row, name) for name in schema]


def _read_examples(path: Path, schema: Schema) -> Iterable[dict[str, Any]]:
    history = table_header(path).get("history", False)
    for row in read_table(path, _columns(schema, history)).iter_rows(named=True):
        turns = row.get("history", ())
        yield row | {"history": tuple((turn["role"], turn["content"]) for turn in turns)}


def write_labels(path: Path, labels: Labels) -> None:
    write_table(path, LABELS, ((key, *span) for key, spans in labels.items() for span in spans))


def read_labels(path: Path) -> Labels:
    labels: dict[str, list[Range]] = {}
    for example_id, start, end in read_table(path, LABELS).iter_rows():
        labels.setdefault(example_id, []).append((start, end))
    return labels


def _schema(*integers: str) -> Schema:
    return {"example_id": pl.String, **dict.fromkeys(integers, pl.Int32)}


SCORES: Schema = {**_schema("position", "token_id", "start", "end"), "score": pl.Float64}
SPANS: Schema = {**_schema("anchor", "sample", "start", "end"), "unmatched": pl.Boolean}
MASK: Schema = {**_schema("position", "start", "end"), "weight": pl.Float64}


def write_scores(
    path: Path,
    examples: Sequence[Encoded],
    scores: Sequence[Sequence[float]],
    tokenization: Tokenization,
) -> None:
    rows = (
        (window.example_id, window.first + i, window.targets[i], *window.ranges[i], score)
        for window, values in zip(examples, scores, strict=True)
        for i, score in enumerate(values)
    )
    write_table(path, SCORES, rows, **asdict(tokenization))


def write_spans(path: Path, spans: Mapping[str, AnchorSpans], tokenization: Tokenization) -> None:
    rows = (
        (example_id, anchor, sample, *_span_cells(span))
        for example_id, anchors in spans.items()
        for anchor, samples in anchors.items()
        for sample, span in enumerate(samples)
    )
    write_table(path, SPANS, rows, **asdict(tokenization))


def write_mask(path: Path, mask: Sequence[TokenValues], tokenization: Tokenization) -> None:
    columns: tuple[list[Any], ...] = (
        [row.example_id for row in mask for _ in row.values],
        [position for row in mask for position in range(len(row.values))],
        *([span[edge] for row in mask for span in row.ranges] for edge in (0, 1)),
        [float(weight) for row in mask for weight in row.values],
    )
    write_columns(path, MASK, columns, **asdict(tokenization))


def write_votes(path: Path, votes: Sequence[Votes], tokenization: Tokenization) -> None:
    columns = [[getattr(row, name) for row in votes] for name in VOTES]
    write_columns(path, VOTES, columns, **asdict(tokenization))


def read_votes(path: Path) -> list[Votes]:
    return [
        Votes(example_id, tuple(scores), tuple(anchors), tuple(shares), samples, unmatched)
        for example_id, scores, anchors, shares, samples, unmatched in _read_tokens(
            path, VOTES, None
        ).rows()
    ]


def tokenization_of_scores(path: Path) -> Tokenization:
    fields = table_header(path)
    return Tokenization(fields["tokenizer"], fields["template"])


def read_scores(path: Path, tokenization: Tokenization | None) -> list[TokenValues]:
    return _by_example(_read_tokens(path, SCORES, tokenization), "score")


def read_mask(path: Path, tokenization: Tokenization | None) -> list[TokenValues]:
    """Pass None only to read character ranges, which hold under any tokenizer."""
    return _by_example(_read_tokens(path, MASK, tokenization), "weight")


def read_spans(path: Path, tokenization: Tokenization) -> dict[str, Samples]:
    """A text without anchors is not in it."""
    frame = _read_tokens(path, SPANS, tokenization)
    missing = pl.when("unmatched").then(UNMATCHED[0]).otherwise(NO_SPAN[0]).cast(pl.Int32)
    samples = frame.select("anchor", pl.col("start", "end").fill_null(missing)).to_numpy()
    texts = frame["example_id"].rle().struct.unnest()
    parts = np.split(samples, texts["len"].cum_sum().to_list())
    return dict(zip(texts["value"], parts, strict=False))


def _span_cells(span: Range | None) -> tuple[int | None, int | None, bool]:
    if span is None or span == UNMATCHED:
        return None, None, span == UNMATCHED
    return *span, False


def _read_tokens(path: Path, schema: Schema, tokenization: Tokenization | None) -> pl.DataFrame:
    fields = table_header(path)
    for part, expected in (asdict(tokenization) if tokenization else {}).items():
        if fields.get(part) != expected:
            raise UnspanError(
                f"{path} was made under another {part} ({fields.get(part)}, not {expected}), so "
                "its positions mean other tokens. Delete it and rebuild it with `dvc repro`."
            )
    return read_table(path, schema)


def _by_example(frame: pl.DataFrame, column: str) -> list[TokenValues]:
    groups = frame.group_by("example_id", maintain_order=True).agg("start", "end", column)
    return [
        TokenValues(example_id, tuple(zip(starts, ends, strict=True)), tuple(values))
        for example_id, starts, ends, values in groups.iter_rows()
    ]
