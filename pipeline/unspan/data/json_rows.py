"""JSON and JSON Lines, both of which go by `.json`."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from unspan.core.errors import UnspanError
from unspan.data.rows import MAX_DEPTH, Placed

_SPACE = re.compile(r"[\s\ufeff]*")  # joined files may each start with a byte-order mark


def json_rows(path: Path, text: str, as_typed: bool = False) -> Iterator[Placed]:
    """One array of rows, or one row after another. `as_typed` leaves numbers as text."""
    decoder = json.JSONDecoder(parse_int=str, parse_float=str) if as_typed else json.JSONDecoder()
    position, line = 0, 1
    while (start := _after_space(text, position)) < len(text):
        line += text.count("\n", position, start)
        value, end = _decode(decoder, path, text, start, line)
        if isinstance(value, list) and position == 0 and _after_space(text, end) == len(text):
            yield from ((f"row {number}", row) for number, row in enumerate(value, 1))
        else:
            yield f"line {line}", value
        position, line = end, line + text.count("\n", start, end)


def _after_space(text: str, position: int) -> int:
    match = _SPACE.match(text, position)
    return match.end() if match else position


def _decode(
    decoder: json.JSONDecoder, path: Path, text: str, start: int, line: int
) -> tuple[Any, int]:
    try:
        value, end = decoder.raw_decode(text, start)
        if not _too_deep(value):
            return value, end
    except json.JSONDecodeError as error:
        begun = f" in the value that starts on line {line}" if error.lineno > line else ""
        raise UnspanError(
            f"{path}, line {error.lineno}: {error.msg.removesuffix(' at')}{begun}. "
            "The file must hold one JSON object a line, or one JSON array."
        ) from None
    except RecursionError:
        pass
    raise UnspanError(
        f"{path}, line {line}: it nests more than {MAX_DEPTH} levels, which is the limit. "
        "Keep only the fields that are needed."
    )


def _too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH):
        level = [
            child
            for item in level
            if isinstance(item, dict | list)
            for child in (item.values() if isinstance(item, dict) else item)
        ]
        if not level:
            return False
    return any(isinstance(item, dict | list) for item in level)
