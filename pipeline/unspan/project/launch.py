"""A stage starts itself again as several processes, so that its command stays the same."""

import logging
import os
import shlex
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from unspan.core import processes
from unspan.core.errors import UnspanError
from unspan.core.settings import count_setting

LAUNCHED = "--launched"
GRACE_SECONDS = 5


def wanted() -> bool:
    return count_setting("UNSPAN_PROCESSES", 1) > 1 or bool(os.environ.get("UNSPAN_LAUNCHER"))


def launch(arguments: list[str]) -> int:
    """Run `python -m stages ARGUMENTS` in every process, and return the exit status."""
    command = ["-m", "stages", *arguments, LAUNCHED]
    if launcher := os.environ.get("UNSPAN_LAUNCHER"):
        try:
            return subprocess.run([*shlex.split(launcher), *command]).returncode
        except (OSError, ValueError) as error:
            raise UnspanError(f"Cannot run UNSPAN_LAUNCHER ({error}). Mend or unset it.") from None

    import torch
    from torch.distributed import run
    from torch.distributed.elastic.multiprocessing.errors import ChildFailedError

    count = count_setting("UNSPAN_PROCESSES", 1)
    if not _on_cpu() and count > (devices := torch.cuda.device_count()):
        raise UnspanError(f"UNSPAN_PROCESSES is {count}, but there are {devices} GPUs. Lower it.")
    threads = max(1, (psutil.cpu_count(logical=False) or 1) // count)
    os.environ.setdefault("OMP_NUM_THREADS", str(threads))
    logging.disable()  # the process that fails says why
    try:
        run.main(["--standalone", "--local-addr=localhost", f"--nproc-per-node={count}", *command])
    except ChildFailedError as error:
        if (status := error.get_first_failure()[1].exitcode) < 0:
            raise UnspanError(
                f"One of the {count} processes was killed by signal {-status}. If it ran out of "
                "memory, lower UNSPAN_PROCESSES or UNSPAN_MEMORY_GB."
            ) from None
        return 1
    return 0


@contextmanager
def launched() -> Iterator[None]:
    """Around the work of a process that `launch` started."""
    processes.join(_on_cpu())
    if not processes.is_first():
        sys.stdout = Path(os.devnull).open("w")  # noqa: SIM115
    try:
        yield
        processes.leave()
    except Exception as error:
        # The launcher stops all once one has ended. Waiting lets the first process alone give a
        # message that all would, and keeps a broken connection from hiding its cause.
        if not (processes.is_first() and isinstance(error, UnspanError)):
            time.sleep(GRACE_SECONDS)
        raise


def _on_cpu() -> bool:
    import torch

    return os.environ.get("UNSPAN_DEVICE") == "cpu" or not torch.cuda.is_available()
