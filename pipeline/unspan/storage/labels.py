"""Labelled spans of the forget texts."""

from pathlib import Path

import polars as pl

from unspan.core.tokens import Labels, Range
from unspan.storage.tables import Schema, read_table, write_table

LABELS: Schema = {"example_id": pl.String, "start": pl.Int32, "end": pl.Int32}


def write_labels(path: Path, labels: Labels) -> None:
    write_table(path, LABELS, ((key, *span) for key, spans in labels.items() for span in spans))


def read_labels(path: Path) -> Labels:
    labels: dict[str, list[Range]] = {}
    for example_id, start, end in read_table(path, LABELS).iter_rows():
        labels.setdefault(example_id, []).append((start, end))
    return labels
