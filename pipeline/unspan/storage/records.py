"""Per-example evaluation records."""

from collections.abc import Iterable
from dataclasses import astuple
from pathlib import Path

import polars as pl

from unspan.core.examples import Record
from unspan.storage.files import replacing
from unspan.storage.tables import Schema, read_table, write_table

FILE = "records.parquet"
RECORDS: Schema = {
    **dict.fromkeys(("set", "example_id"), pl.String),
    **dict.fromkeys(("loss", "paraphrased_loss"), pl.Float64),
    "wrong_losses": pl.List(pl.Float64),
    "rouge": pl.Float64,
    **dict.fromkeys(("prompt", "text", "generated"), pl.String),
    **dict.fromkeys(("extraction", "extraction_paraphrased", "exact_memorization"), pl.Float64),
}


def write_records(folder: Path, records: Iterable[Record]) -> None:
    with replacing(folder) as scratch:
        write_table(scratch / FILE, RECORDS, map(astuple, records))


def read_records(path: Path) -> list[Record]:
    """From an evaluation's folder, or from the file in it."""
    frame, _ = read_table(path if path.suffix == ".parquet" else path / FILE, RECORDS)
    return [Record(*row) for row in frame.iter_rows()]
