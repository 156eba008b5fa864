"""An evaluation on disk: one model's records, under a header that names their benchmark."""

from dataclasses import MISSING, astuple, fields
from pathlib import Path
from types import NoneType
from typing import Any, get_args, get_origin, get_type_hints

import polars as pl

from unspan.benchmarks.base import Benchmark, Log
from unspan.core.errors import UnspanError
from unspan.core.files import replacing
from unspan.core.history import History, write_history
from unspan.core.parquet import Schema, read_table, table_header, write_table

FILE = "records.parquet"
_CELLS = {str: pl.String, float: pl.Float64, int: pl.Int64, bool: pl.Boolean}


def write_records(folder: Path, benchmark: type[Benchmark], log: Log, history: History) -> None:
    """With the model's training history, so that the report needs no checkpoint."""
    with replacing(folder) as scratch:
        schema = record_schema(benchmark)
        for name in (name for name, kind in schema.items() if kind == pl.Int64):
            if any((getattr(record, name) or 0) % 1 for record in log):
                raise UnspanError(f"The record's `{name}` holds fractions. Make its type float.")
        write_table(scratch / FILE, schema, map(astuple, log), benchmark=benchmark.name)
        write_history(scratch, history)


def benchmark_of(path: Path) -> type[Benchmark]:
    """`path` is an evaluation's folder, or the file in it."""
    name = table_header(_file(path)).get("benchmark")
    if name is None:
        raise UnspanError(f"{path} holds no evaluation. Name a folder under artifacts/eval.")
    if name not in Benchmark.registered:
        raise UnspanError(
            f"{path} is an evaluation on the benchmark {name!r}, which is not known here. Run this "
            "in the project whose pipeline/plugins has it."
        )
    return Benchmark.named(name)


def read_records(path: Path) -> Log:
    benchmark = benchmark_of(path)
    # A field that has a default may have come after the file was written.
    stored, schema = pl.read_parquet_schema(_file(path)), record_schema(benchmark)
    later = {f.name for f in fields(benchmark.Record) if f.default is not MISSING} - set(stored)
    wanted = {name: kind for name, kind in schema.items() if name not in later}
    return [benchmark.Record(**row) for row in read_table(_file(path), wanted).to_dicts()]


def record_schema(benchmark: type[Benchmark]) -> Schema:
    hints = get_type_hints(benchmark.Record)
    try:
        return {field.name: _column(hints[field.name]) for field in fields(benchmark.Record)}
    except KeyError as kind:
        raise UnspanError(
            f"The `Record` of the benchmark {benchmark.name} has a field of type {kind}. Use str, "
            "float, int, bool, or a list of one of those."
        ) from None


def _column(hint: Any) -> Any:
    parts = [part for part in get_args(hint) if part is not NoneType]
    if get_origin(hint) is list:
        return pl.List(_column(parts[0]))
    return _column(parts[0]) if NoneType in get_args(hint) and len(parts) == 1 else _CELLS[hint]


def _file(path: Path) -> Path:
    return path if path.suffix == ".parquet" else path / FILE
