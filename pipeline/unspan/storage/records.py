"""Per-example evaluation records."""

from collections.abc import Sequence
from dataclasses import astuple
from pathlib import Path

import polars as pl

from unspan.core.examples import MEMBERSHIP_SCORES, AnyRecord, FileRecord, MuseRecord, Record
from unspan.storage.files import replacing
from unspan.storage.history import History, write_history
from unspan.storage.tables import Schema, read_table, table_header, write_table

FILE = "records.parquet"
RECORDS: Schema = {
    **dict.fromkeys(("set", "example_id"), pl.String),
    **dict.fromkeys(("loss", "paraphrased_loss"), pl.Float64),
    "wrong_losses": pl.List(pl.Float64),
    "rouge": pl.Float64,
    **dict.fromkeys(("prompt", "text", "generated"), pl.String),
    **dict.fromkeys(("extraction", "extraction_paraphrased", "exact_memorization"), pl.Float64),
    "token_losses": pl.List(pl.Float64),
}
MUSE_RECORDS: Schema = {
    **dict.fromkeys(("set", "example_id", "prompt", "text", "generated"), pl.String),
    **dict.fromkeys(("rouge", *MEMBERSHIP_SCORES), pl.Float64),
}
FILE_RECORDS: Schema = {
    **dict.fromkeys(("set", "example_id", "subject", "prompt", "text", "generated"), pl.String),
    **dict.fromkeys(("loss", "extraction", "recall", "cued_recall"), pl.Float64),
    "key_words": pl.List(pl.String),
    "token_losses": pl.List(pl.Float64),
}
_KINDS: dict[str, tuple[type[AnyRecord], Schema]] = {
    "tofu": (Record, RECORDS),
    "muse": (MuseRecord, MUSE_RECORDS),
    "files": (FileRecord, FILE_RECORDS),
}


def write_records(folder: Path, records: Sequence[AnyRecord], history: History) -> None:
    """With the model's training history, so that the report needs no checkpoint."""
    benchmark = next(name for name, (kind, _) in _KINDS.items() if isinstance(records[0], kind))
    schema = _KINDS[benchmark][1]
    with replacing(folder) as scratch:
        write_table(scratch / FILE, schema, map(astuple, records), benchmark=benchmark)
        write_history(scratch, history)


def read_records(path: Path) -> list[AnyRecord]:
    """From an evaluation's folder, or from the file in it."""
    file = path if path.suffix == ".parquet" else path / FILE
    kind, schema = _KINDS[table_header(file).get("benchmark", "tofu")]
    return [kind(*row) for row in read_table(file, schema, {"token_losses"}).iter_rows()]
