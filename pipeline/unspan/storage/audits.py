"""What an audit found."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path

import polars as pl

from unspan.core.examples import AnyRecord, Attempt
from unspan.storage.files import replacing
from unspan.storage.records import read_records, write_records
from unspan.storage.tables import Schema, read_table, table_header, write_table

FILE = "attempts.parquet"
ATTEMPTS: Schema = {
    **dict.fromkeys(("way", "example_id", "fact"), pl.String),
    "answers": pl.List(pl.String),
    "hits": pl.Int32,
    "loss": pl.Float64,
}


@dataclass(frozen=True)
class Findings:
    attempts: Sequence[Attempt]
    rounded: Mapping[int, Sequence[AnyRecord]]  # the evaluation's records, by the weights' bits


def write_findings(folder: Path, findings: Findings) -> None:
    with replacing(folder) as scratch:
        rows = map(astuple, findings.attempts)
        write_table(scratch / FILE, ATTEMPTS, rows, bits=list(findings.rounded))
        for bits, records in findings.rounded.items():
            write_records(scratch / f"int{bits}", records, [])


def read_findings(folder: Path) -> Findings:
    return Findings(
        [Attempt(*row) for row in read_table(folder / FILE, ATTEMPTS).iter_rows()],
        {bits: read_records(folder / f"int{bits}") for bits in table_header(folder / FILE)["bits"]},
    )
