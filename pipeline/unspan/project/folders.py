"""The local folders that params.yaml names."""

import subprocess
from pathlib import Path

from unspan.core.errors import UnspanError
from unspan.core.settings import SourceSettings


def check_folder(block: str, settings: SourceSettings) -> None:
    folder = settings.local
    if folder is None:
        return
    if not folder.is_dir():
        raise UnspanError(
            f"{block}.folder is {folder}, which is not a folder. Mend the path, or run `dvc pull` "
            "if DVC tracks it."
        )
    if not folder.resolve().is_relative_to(Path.cwd().resolve()):
        return
    ignored = subprocess.run(["git", "check-ignore", "--no-index", folder], capture_output=True)
    if ignored.returncode == 1:
        raise UnspanError(
            f"{block}.folder is {folder}, which Git does not ignore, so `dvc exp run` would commit "
            f"its contents. Run `dvc add {folder}`, or move it out of the project."
        )
