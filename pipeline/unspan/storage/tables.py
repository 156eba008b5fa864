"""Parquet files with a header."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from unspan.storage.files import HEADER_KEY, damaged, header, read_header, replacing, require

Schema = Mapping[str, pl.DataType | type[pl.DataType]]


def write_table(path: Path, schema: Schema, rows: Iterable[Sequence[Any]], **fields: Any) -> None:
    frame = pl.DataFrame(list(rows), schema=schema, orient="row")
    with replacing(path) as scratch:
        frame.write_parquet(scratch, metadata={HEADER_KEY: header(**fields)})


def read_table(path: Path, schema: Schema) -> tuple[pl.DataFrame, dict[str, Any]]:
    """The schema's columns, and the header's fields."""
    try:
        fields = read_header(pl.read_parquet_metadata(require(path)).get(HEADER_KEY), path)
        return pl.read_parquet(path, columns=list(schema), glob=False), fields
    except pl.exceptions.PolarsError as error:
        raise damaged(path, error) from error
