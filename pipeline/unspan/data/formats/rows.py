"""What every format gives: rows that know where they stood."""

import re
from dataclasses import dataclass
from typing import Any

Placed = tuple[str, Any]  # where a row stands, in words, and the row


@dataclass(frozen=True)
class Unreadable:
    """A cell whose text cannot be told. That matters only if its column is used."""

    reason: str


def column_name(name: object) -> str:
    """Letter case, stray spaces and the choice of _, - or space do not tell columns apart."""
    return re.sub(r"[\s_\ufeff-]+", " ", str(name).casefold()).strip(' "')


def is_blank(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())
