"""Per-example logs as records: our own, TOFU's and open-unlearning's."""

import json
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from unspan.core.errors import UnspanError
from unspan.metrics import open_unlearning_log, tofu_log
from unspan.metrics.summary import Log, Row, shared_rows
from unspan.storage.files import read_text
from unspan.storage.records import read_records

_REMEDY = (
    "Name a folder under artifacts/eval, TOFU's eval_log_aggregated.json, or open-unlearning's "
    "TOFU_EVAL.json or MUSE_EVAL.json (not its SUMMARY file)."
)


def read_log(path: Path) -> Log:
    if not path.exists():
        raise UnspanError(f"{path} does not exist. {_REMEDY}")
    if path.is_dir() or path.suffix == ".parquet":
        return read_records(path)
    try:
        return _records(json.loads(read_text(path)))
    except json.JSONDecodeError as error:
        fault = f"line {error.lineno}: {error.msg}"
    except ValidationError as error:
        details = error.errors()[0]
        fault = f"{' > '.join(map(str, details['loc'])) or 'the file'}: {details['msg']}"
    except KeyError as error:
        lost = error.args[0]
        fault = (
            f"it has only some of the fields of row {lost}"
            if isinstance(lost, int)
            else f"it lacks {lost}"
        )
    raise UnspanError(f"{path} is not a per-example log ({fault}). {_REMEDY}")


def read_reference(path: Path, rows: list[Row]) -> Log:
    """A published log in place of the retrained model, cut down to the rows evaluated here."""
    shared = shared_rows(read_log(path), rows)
    if not any(record.set in ("forget", "verbmem_forget") for record in shared):
        raise UnspanError(
            f"report.reference_log is {path}, which holds none of this project's forget rows. "
            "Name a log of the same benchmark and split, or train models.retrain."
        )
    return shared


def _records(raw: Any) -> Log:
    if isinstance(raw, dict) and open_unlearning_log.TOFU_KEY in raw:
        return open_unlearning_log.tofu_records(raw)
    if isinstance(raw, dict) and any(key in raw for key in open_unlearning_log.MUSE_KEYS):
        return open_unlearning_log.muse_records(raw)
    return tofu_log.tofu_records(raw)
