"""Per-example evaluation records."""

from collections.abc import Sequence
from dataclasses import astuple
from pathlib import Path

import polars as pl

from unspan.core.examples import MEMBERSHIP_SCORES, AnyRecord, MuseRecord, Record
from unspan.storage.files import replacing
from unspan.storage.history import History, write_history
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
MUSE_RECORDS: Schema = {
    **dict.fromkeys(("set", "example_id", "prompt", "text", "generated"), pl.String),
    **dict.fromkeys(("rouge", *MEMBERSHIP_SCORES), pl.Float64),
}


def write_records(folder: Path, records: Sequence[AnyRecord], history: History) -> None:
    """With the model's training history, so that the report needs no checkpoint."""
    muse = isinstance(records[0], MuseRecord)
    schema, benchmark = (MUSE_RECORDS, "muse") if muse else (RECORDS, "tofu")
    with replacing(folder) as scratch:
        write_table(scratch / FILE, schema, map(astuple, records), benchmark=benchmark)
        write_history(scratch, history)


def read_records(path: Path) -> list[AnyRecord]:
    """From an evaluation's folder, or from the file in it."""
    file = path if path.suffix == ".parquet" else path / FILE
    if read_table(file, {"set": pl.String})[1].get("benchmark") == "muse":
        return [MuseRecord(*row) for row in read_table(file, MUSE_RECORDS)[0].iter_rows()]
    return [Record(*row) for row in read_table(file, RECORDS)[0].iter_rows()]
