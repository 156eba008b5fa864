"""Parquet files with a header."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from unspan.core.files import HEADER_KEY, damaged, header, read_header, replacing, require

Schema = Mapping[str, pl.DataType | type[pl.DataType]]


def write_table(path: Path, schema: Schema, rows: Iterable[Sequence[Any]], **fields: Any) -> None:
    _write(path, pl.DataFrame(list(rows), schema=schema, orient="row"), fields)


def write_columns(path: Path, schema: Schema, columns: Iterable[list[Any]], **fields: Any) -> None:
    """Several times as fast, for a table with a row or a value for each token."""
    _write(path, pl.DataFrame(dict(zip(schema, columns, strict=True)), schema=schema), fields)


def _write(path: Path, frame: pl.DataFrame, fields: Mapping[str, Any]) -> None:
    with replacing(path) as scratch:
        frame.write_parquet(scratch, metadata={HEADER_KEY: header(**fields)})


def table_header(path: Path) -> dict[str, Any]:
    with _reading(path):
        return read_header(pl.read_parquet_metadata(require(path)).get(HEADER_KEY), path)


def was_skipped(path: Path) -> bool:
    """Whether it is the placeholder of a stage that no run needs."""
    with _reading(path):
        return pl.read_parquet_metadata(require(path)).get(HEADER_KEY) == header(skipped=True)


def read_table(path: Path, schema: Schema) -> pl.DataFrame:
    """The schema's columns, of a file whose format this release knows."""
    table_header(path)
    with _reading(path):
        return pl.read_parquet(path, columns=list(schema), glob=False)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except pl.exceptions.PolarsError as error:
        raise damaged(path, error) from error
