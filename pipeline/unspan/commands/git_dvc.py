"""Calls to Git and DVC."""

import subprocess
import sys
from pathlib import Path

from unspan.core.errors import UnspanError

# This interpreter's DVC, which need not be on the PATH.
DVC = (sys.executable, "-m", "dvc")


def git(root: Path, *arguments: str) -> str:
    return _run("git", ["git", *arguments], root)


def dvc(root: Path, *arguments: str) -> str:
    return _run("dvc", [*DVC, *arguments], root)


def _run(name: str, command: list[str], root: Path) -> str:
    try:
        return subprocess.run(command, cwd=root, capture_output=True, text=True, check=True).stdout
    except FileNotFoundError:
        raise UnspanError(f"{name} is not on the PATH. Install it and try again.") from None
    except subprocess.CalledProcessError as error:
        raise UnspanError(f"{name} failed: {error.stderr.strip()}") from None
