"""What every file format gives: rows that know where they stood, up to a limit."""

import json
import math
import re
from dataclasses import dataclass
from datetime import date, datetime, time
from decimal import Decimal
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


class Typed(str):
    """A number in JSON, as it was typed."""


class UnusableRow(Exception):
    """Says what is wrong with a row, and the remedy. The reader adds the file and the row."""


def column_name(name: object) -> str:
    """Letter case, stray spaces and the choice of _, - or space do not tell columns apart."""
    return re.sub(r"[\s_\ufeff-]+", " ", str(name).casefold()).strip(' "')


def is_blank(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def cell_text(cell: Any, name: str) -> str:
    """Without outer whitespace, and with plain line ends."""
    if isinstance(cell, Unreadable):
        raise UnusableRow(f"`{name}` {cell.reason}")
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return ""
    if not isinstance(cell, str | int | float | Decimal | date):
        raise UnusableRow(f"`{name}` holds a {type(cell).__name__}. It must be one text")
    if isinstance(cell, datetime) and cell.time() == time():  # pandas has no type for a day
        return cell.date().isoformat()
    if isinstance(cell, bool):
        return json.dumps(cell)
    text = str(cell).replace("\r\n", "\n").replace("\r", "\n").lstrip("\ufeff").strip()
    if "\0" in text:
        raise UnusableRow(f"`{name}` holds a NUL character. Save the file as UTF-8 text")
    try:
        text.encode()
    except UnicodeEncodeError:
        raise UnusableRow(
            f"`{name}` holds half of a surrogate pair. Remove or complete it"
        ) from None
    return text


def require_within(source: object, count: int, limit: int, unit: str) -> None:
    if count > limit:
        raise UnspanError(
            f"{source} holds more than {limit:,} {unit}, which is the limit. Use a sample of it."
        )
