"""The losses of each training step, kept beside a checkpoint and beside its evaluation."""

from pathlib import Path
from statistics import fmean

from unspan.storage.files import read_fields, write_fields

History = list[dict[str, float]]
FILE = "history.json"


def write_history(folder: Path, history: History) -> None:
    write_fields(folder / FILE, steps=history)


def read_history(folder: Path) -> History:
    """Empty for a model that was not trained here."""
    return read_fields(folder / FILE)["steps"] if (folder / FILE).exists() else []


def mean_gap(steps: History) -> float:
    """The mean forget loss. Under the `level` objective, that is how far there is still to go."""
    return fmean(step["forget"] for step in steps if "forget" in step)
