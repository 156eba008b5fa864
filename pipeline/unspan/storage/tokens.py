"""Scores, spans and masks: the tables whose rows mean something under one tokenization only."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from unspan.core.errors import UnspanError
from unspan.core.samples import NO_SPAN, Samples
from unspan.core.tokens import (
    UNMATCHED,
    AnchorSpans,
    Encoded,
    Range,
    Tokenization,
    TokenValues,
    Votes,
)
from unspan.storage.tables import Schema, read_table, table_header, write_columns, write_table


def _schema(*integers: str) -> Schema:
    return {"example_id": pl.String, **dict.fromkeys(integers, pl.Int32)}


SCORES: Schema = {**_schema("position", "token_id", "start", "end"), "score": pl.Float64}
SPANS: Schema = {**_schema("anchor", "sample", "start", "end"), "unmatched": pl.Boolean}
MASK: Schema = {**_schema("position", "start", "end"), "weight": pl.Float64}
VOTES: Schema = {
    "example_id": pl.String,
    "scores": pl.List(pl.Float64),
    "anchors": pl.List(pl.Boolean),
    "shares": pl.List(pl.Float64),
    **dict.fromkeys(("samples", "unmatched"), pl.Int32),
}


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
        for example_id, scores, anchors, shares, samples, unmatched in _read(
            path, VOTES, None
        ).rows()
    ]


def tokenization_of_scores(path: Path) -> Tokenization:
    fields = table_header(path)
    return Tokenization(fields["tokenizer"], fields["template"])


def read_scores(path: Path, tokenization: Tokenization | None) -> list[TokenValues]:
    return _by_example(_read(path, SCORES, tokenization), "score")


def read_mask(path: Path, tokenization: Tokenization | None) -> list[TokenValues]:
    """Pass None only to read character ranges, which hold under any tokenizer."""
    return _by_example(_read(path, MASK, tokenization), "weight")


def read_spans(path: Path, tokenization: Tokenization) -> dict[str, Samples]:
    """A text without anchors is not in it."""
    frame = _read(path, SPANS, tokenization)
    missing = pl.when("unmatched").then(UNMATCHED[0]).otherwise(NO_SPAN[0]).cast(pl.Int32)
    samples = frame.select("anchor", pl.col("start", "end").fill_null(missing)).to_numpy()
    texts = frame["example_id"].rle().struct.unnest()
    parts = np.split(samples, texts["len"].cum_sum().to_list())
    return dict(zip(texts["value"], parts, strict=False))


def _span_cells(span: Range | None) -> tuple[int | None, int | None, bool]:
    if span is None or span == UNMATCHED:
        return None, None, span == UNMATCHED
    return *span, False


def _read(path: Path, schema: Schema, tokenization: Tokenization | None) -> pl.DataFrame:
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
