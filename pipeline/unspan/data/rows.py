"""What every file format gives: rows that know where they stood, up to a limit."""

import re
from dataclasses import dataclass
from typing import Any

from unspan.core.errors import UnspanError

Placed = tuple[str, Any]  # where a row stands, in words, and the row

MAX_BYTES = 2**30
MAX_SHEET_BYTES = 2**28  # a workbook, unzipped, takes many times this in memory
MAX_ROWS = 2_000_000
MAX_DEPTH = 32


@dataclass(frozen=True)
class Unreadable:
    """A cell whose text cannot be told. That matters only if its column is used."""

    reason: str


def column_name(name: object) -> str:
    """Letter case, stray spaces and the choice of _, - or space do not tell columns apart."""
    return re.sub(r"[\s_\ufeff-]+", " ", str(name).casefold()).strip(' "')


def is_blank(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def require_within(source: object, count: int, limit: int, unit: str) -> None:
    if count > limit:
        raise UnspanError(
            f"{source} holds more than {limit:,} {unit}, which is the limit. Use a sample of it."
        )
