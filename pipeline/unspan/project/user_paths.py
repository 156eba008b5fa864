"""The local folders and files that params.yaml names."""

import subprocess
from collections.abc import Callable
from pathlib import Path

from unspan.core.errors import UnspanError


def check_folder(key: str, path: Path | None) -> None:
    _check(key, path, "folder", Path.is_dir)


def check_file(key: str, path: Path | None) -> None:
    _check(key, path, "file", Path.is_file)


def git_would_track(path: Path) -> bool:
    if not path.resolve().is_relative_to(Path.cwd().resolve()):
        return False
    ignored = subprocess.run(["git", "check-ignore", "--no-index", path], capture_output=True)
    return ignored.returncode == 1


def _check(key: str, path: Path | None, kind: str, exists: Callable[[Path], bool]) -> None:
    if path is None:
        return
    if str(path).startswith("~"):
        raise UnspanError(f"{key} is {path}, and DVC does not expand ~. Write the whole path.")
    if not exists(path):
        raise UnspanError(
            f"{key} is {path}, which is not a {kind}. Mend the path, or run `dvc pull` "
            "if DVC tracks it."
        )
    if git_would_track(path):
        raise UnspanError(
            f"{key} is {path}, which Git does not ignore, so `dvc exp run` would commit "
            f"its contents. Run `dvc add {path}`, or move it out of the project."
        )
