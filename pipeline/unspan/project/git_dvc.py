"""Calls to Git and DVC."""

import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from subprocess import PIPE

from unspan.core.errors import UnspanError

# This interpreter's DVC, which need not be on the PATH.
DVC = (sys.executable, "-m", "dvc")


def git(root: Path, *arguments: str) -> str:
    return _run("git", ["git", *arguments], root)


def git_blobs(root: Path, names: Sequence[str]) -> Iterator[bytes]:
    """The content of each object."""
    command = ["git", "cat-file", "--batch"]
    with subprocess.Popen(command, cwd=root, stdin=PIPE, stdout=PIPE) as process:
        assert process.stdin and process.stdout
        for name in names:
            process.stdin.write(f"{name}\n".encode())
            process.stdin.flush()
            yield process.stdout.read(int(process.stdout.readline().split()[2]) + 1)[:-1]


def dvc(root: Path, *arguments: str) -> str:
    return _run("dvc", [*DVC, *arguments], root)


def _run(name: str, command: list[str], root: Path) -> str:
    try:
        return subprocess.run(command, cwd=root, capture_output=True, text=True, check=True).stdout
    except FileNotFoundError:
        raise UnspanError(f"{name} is not on the PATH. Install it and try again.") from None
    except subprocess.CalledProcessError as error:
        raise UnspanError(f"{name} failed: {error.stderr.strip()}") from None
