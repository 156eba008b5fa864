"""A random name for a request, which tells its files from those of any other project."""

import secrets
from pathlib import Path

from unspan.core.files import write_text
from unspan.project import paths


def write_request_id(root: Path) -> None:
    write_text(root / paths.REQUEST_ID, f"{secrets.token_hex(8)}\n")


def request_id(root: Path) -> str:
    """It is empty for a project that has none."""
    file = root / paths.REQUEST_ID
    return file.read_text(encoding="utf-8").strip() if file.is_file() else ""
