"""Where a long stage keeps its snapshots, and when they still hold."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path

from filelock import FileLock, Timeout

from unspan.core import processes
from unspan.core.errors import UnspanError
from unspan.core.files import hash_files, remove
from unspan.project import paths
from unspan.training.snapshots import Snapshots


@contextmanager
def resumable(stage: str, inputs: Sequence[Path], *settings: object) -> Iterator[Snapshots]:
    """A snapshot holds for the same inputs and settings. Success deletes it.

    The stage's entry in the plan belongs among the inputs, where it stands for the code.
    """
    with _claimed(stage, inputs, settings) if processes.is_first() else nullcontext() as folder:
        yield Snapshots(processes.from_first(folder and folder / "snapshot.safetensors"))
        processes.gather(None)  # so that no process is still to read it


@contextmanager
def _claimed(stage: str, inputs: Sequence[Path], settings: Sequence[object]) -> Iterator[Path]:
    home = paths.UNFINISHED / stage
    home.mkdir(parents=True, exist_ok=True)
    try:
        # A stage outlives a DVC that was killed.
        lock = FileLock(paths.UNFINISHED / f"{stage}.lock").acquire(blocking=False)
    except Timeout:
        raise UnspanError(
            f"{stage} is still running in another process. Wait for that, or stop it, and then "
            "run `dvc repro` again."
        ) from None
    with lock:
        folder = home / _fingerprint(inputs, settings)
        for stale in set(home.iterdir()) - {folder}:
            remove(stale)
        folder.mkdir(exist_ok=True)
        yield folder
        remove(home)


def _fingerprint(inputs: Sequence[Path], settings: Sequence[object]) -> str:
    files = [file for path in inputs for file in (path, *sorted(path.rglob("*"))) if file.is_file()]
    return hash_files(files, repr(settings))[:32]
