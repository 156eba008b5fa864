"""Scores, spans and masks: the tables whose rows mean something under one tokenization only."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

import polars as pl

from unspan.core.errors import UnspanError
from unspan.core.tokens import AnchorSpans, Encoded, Tokenization, TokenValues
from unspan.storage.tables import Schema, read_table, write_table


def _schema(*integers: str) -> Schema:
    return {"example_id": pl.String, **dict.fromkeys(integers, pl.Int32)}


SCORES: Schema = {**_schema("position", "token_id", "start", "end"), "score": pl.Float64}
SPANS: Schema = _schema("anchor", "sample", "start", "end")
MASK: Schema = {**_schema("position", "start", "end"), "weight": pl.Float64}


def write_scores(
    path: Path,
    examples: Sequence[Encoded],
    scores: Sequence[Sequence[float]],
    tokenization: Tokenization,
) -> None:
    rows = (
        (example.example_id, position, example.targets[position], *example.ranges[position], score)
        for example, values in zip(examples, scores, strict=True)
        for position, score in enumerate(values)
    )
    write_table(path, SCORES, rows, **asdict(tokenization))


def write_spans(path: Path, spans: Mapping[str, AnchorSpans], tokenization: Tokenization) -> None:
    rows = (
        (example_id, anchor, sample, *(span or (None, None)))
        for example_id, anchors in spans.items()
        for anchor, samples in anchors.items()
        for sample, span in enumerate(samples)
    )
    write_table(path, SPANS, rows, **asdict(tokenization))


def write_mask(path: Path, mask: Iterable[TokenValues], tokenization: Tokenization) -> None:
    rows = (
        (example.example_id, position, *example.ranges[position], weight)
        for example in mask
        for position, weight in enumerate(example.values)
    )
    write_table(path, MASK, rows, **asdict(tokenization))


def tokenization_of_scores(path: Path) -> Tokenization:
    fields = read_table(path, {"example_id": pl.String})[1]
    return Tokenization(fields["tokenizer"], fields["template"])


def read_scores(path: Path, tokenization: Tokenization) -> list[TokenValues]:
    return _by_example(_read(path, SCORES, tokenization), "score")


def read_mask(path: Path, tokenization: Tokenization | None) -> list[TokenValues]:
    """Pass None only to read character ranges, which hold under any tokenizer."""
    return _by_example(_read(path, MASK, tokenization), "weight")


def read_spans(path: Path, tokenization: Tokenization) -> dict[str, AnchorSpans]:
    spans: dict[str, AnchorSpans] = {}
    for example_id, anchor, _, start, end in _read(path, SPANS, tokenization).iter_rows():
        samples = spans.setdefault(example_id, {}).setdefault(anchor, [])
        samples.append(None if start is None else (start, end))
    return spans


def _read(path: Path, schema: Schema, tokenization: Tokenization | None) -> pl.DataFrame:
    frame, fields = read_table(path, schema)
    for part, expected in (asdict(tokenization) if tokenization else {}).items():
        if fields.get(part) != expected:
            raise UnspanError(
                f"{path} was made under another {part} ({fields.get(part)}, not {expected}), so "
                "its positions mean other tokens. Delete it and rebuild it with `dvc repro`."
            )
    return frame


def _by_example(frame: pl.DataFrame, column: str) -> list[TokenValues]:
    groups = frame.group_by("example_id", maintain_order=True).agg("start", "end", column)
    return [
        TokenValues(example_id, tuple(zip(starts, ends, strict=True)), tuple(values))
        for example_id, starts, ends, values in groups.iter_rows()
    ]
