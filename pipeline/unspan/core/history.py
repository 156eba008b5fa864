"""The losses of each training step, kept beside a checkpoint and beside its evaluation."""

from pathlib import Path

from unspan.core.files import read_fields, write_fields

History = list[dict[str, float]]
FILE = "history.json"


def write_history(folder: Path, history: History) -> None:
    write_fields(folder / FILE, steps=history)


def read_history(folder: Path) -> History:
    """Empty for a model that was not trained here."""
    return read_fields(folder / FILE)["steps"] if (folder / FILE).exists() else []


def last_epoch(history: History) -> History:
    return [step for step in history if step["epoch"] == history[-1]["epoch"]]


def term_names(history: History) -> list[str]:
    keys = dict.fromkeys(key for step in history for key in step)
    return [key for key in keys if key not in ("step", "epoch", "lr")]
