"""What a project remembers of its release and of its purge. Git ignores both files."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from unspan.core.errors import UnspanError
from unspan.core.files import read_fields, write_fields
from unspan.project import paths


@dataclass(frozen=True)
class Released:
    folder: Path
    record: dict[str, Any]


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def releases(root: Path) -> list[Released]:
    """The last is the latest."""
    stored = read_fields(root / paths.RELEASED) if (root / paths.RELEASED).exists() else {}
    return [Released(Path(item["folder"]), item["record"]) for item in stored.get("releases", [])]


def add_release(root: Path, new: Released) -> None:
    items = [{"folder": str(r.folder), "record": r.record} for r in (*releases(root), new)]
    write_fields(root / paths.RELEASED, releases=items)


def is_purged(root: Path) -> bool:
    """It is from the moment that a purge begins."""
    return (root / paths.HANDOVER).exists()


def require_text(root: Path) -> None:
    if is_purged(root):
        raise UnspanError(
            "This request was purged, so its text and its runs are gone. The verdict is in the "
            "release's erasure.json."
        )
