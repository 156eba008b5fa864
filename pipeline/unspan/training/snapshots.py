"""Unfinished work, saved now and then so that a killed stage can go on from there."""

import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from torch import Tensor

from unspan.core import processes
from unspan.core.errors import UnspanError
from unspan.core.tensors import read_with_fields, write_tensors

MIN_SECONDS = 60
WORK_PER_SAVE = 20  # so that saving a large model takes a twentieth of the time


class Snapshots:
    """Without a path, nothing is ever due or found."""

    def __init__(self, path: Path | None = None) -> None:
        self.path = path
        self._fixed = os.environ.get("UNSPAN_SNAPSHOT_SECONDS")
        if self._fixed and not self._fixed.isdecimal():
            raise UnspanError(f"UNSPAN_SNAPSHOT_SECONDS is {self._fixed!r}. Set a whole number.")
        self._wait(0)

    def beside(self, name: str) -> Path:
        """For finished parts of the work, which hold as long as a snapshot would."""
        assert self.path is not None
        return self.path.with_name(name)

    def load(self, **expected: Any) -> tuple[dict[str, Tensor], dict[str, Any]]:
        """Both are empty if there is nothing to go on from, or if it lacks an `expected` field."""
        if self.path is None or not self.path.exists():
            return {}, {}
        try:
            found = read_with_fields(self.path)
        except UnspanError:
            print(f"{self.path} is damaged, so this starts over.", flush=True)
            return {}, {}
        if any(found[1].get(name) != value for name, value in expected.items()):
            return {}, {}
        print("Going on from where this stage was stopped.", flush=True)
        return found

    def due(self) -> bool:
        """The same answer in every process."""
        return self.path is not None and processes.from_first(time.monotonic() >= self._next)

    def save(self, tensors: Mapping[str, Tensor], **fields: Any) -> None:
        if self.path is not None and processes.is_first():
            started = time.monotonic()
            write_tensors(self.path, tensors, **fields)
            self._wait(time.monotonic() - started)

    def _wait(self, took: float) -> None:
        seconds = int(self._fixed) if self._fixed else max(MIN_SECONDS, WORK_PER_SAVE * took)
        self._next = time.monotonic() + seconds
