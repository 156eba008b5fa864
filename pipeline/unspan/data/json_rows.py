"""JSON and JSON Lines, both of which go by `.json`."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path
from typing import Any

from unspan.core.errors import UnspanError
from unspan.data.rows import MAX_BYTES, MAX_DEPTH, Placed, Typed, require_within

WINDOW = 2**20  # characters that are held ahead. A longer array is read a row at a time

_SPACE = re.compile(r"[\s\ufeff]*")  # joined files may each start with a byte-order mark
_LONGEST_TOKEN = len("-Infinity")


def json_rows(path: Path, pieces: Iterable[str], as_typed: bool = False) -> Iterator[Placed]:
    """One array of rows, or one row after another. `as_typed` leaves numbers as text."""
    stream = _Stream(path, iter(pieces), as_typed)
    if stream.peek() == "[" and stream.is_one_value():
        yield from _elements(stream)
    while stream.peek():
        yield f"line {stream.line}", stream.value()


class _Stream:
    def __init__(self, path: Path, pieces: Iterator[str], as_typed: bool) -> None:
        self._path, self._pieces = path, pieces
        self._decoder = (
            json.JSONDecoder(parse_int=Typed, parse_float=Typed) if as_typed else json.JSONDecoder()
        )
        self._text, self._at, self.line = "", 0, 1

    def peek(self) -> str:
        """The next character that is no space, or "" at the end."""
        while True:
            self._move_to(self._after_space(self._at))
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def take(self, character: str) -> bool:
        found = self.peek() == character
        self._at += found
        return found

    def is_one_value(self) -> bool:
        """As far as the window shows."""
        self._read_more()
        try:
            end = self._decoder.raw_decode(self._text, self._at)[1]
        except (json.JSONDecodeError, RecursionError):
            return len(self._text) >= WINDOW
        return self._after_space(end) == len(self._text)

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = self._decoder.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                if self._may_go_on(error.pos, error.msg.startswith("Unterminated")):
                    continue
                raise self.fault(error.msg.removesuffix(" at"), error.pos) from None
            except RecursionError:
                break
            if self._may_go_on(end):
                continue
            if _too_deep(value):
                break
            self._move_to(end)
            return value
        raise UnspanError(
            f"{self._path}, line {self.line}: it nests more than {MAX_DEPTH} levels, which is the "
            "limit. Keep only the fields that are needed."
        )

    def fault(self, what: str, position: int = 0) -> UnspanError:
        line = self.line + self._text.count("\n", self._at, position)
        begun = f" in the value that starts on line {self.line}" if line > self.line else ""
        return UnspanError(
            f"{self._path}, line {line}: {what}{begun}. "
            "The file must hold one JSON object a line, or one JSON array."
        )

    def _may_go_on(self, position: int, is_open: bool = False) -> bool:
        """Whether the window's end may have cut a value short, and there is more."""
        return (is_open or len(self._text) - position <= _LONGEST_TOKEN) and self._read_more()

    def _read_more(self) -> bool:
        rest = self._text[self._at :]
        require_within(f"A value in {self._path}", len(rest), MAX_BYTES, "characters")
        more, wanted = [], max(WINDOW, len(rest))
        while wanted > 0 and (piece := next(self._pieces, None)) is not None:
            more.append(piece)
            wanted -= len(piece)
        if any(more):
            self._text, self._at = "".join([rest, *more]), 0
        return any(more)

    def _after_space(self, position: int) -> int:
        match = _SPACE.match(self._text, position)
        return match.end() if match else position

    def _move_to(self, position: int) -> None:
        self.line += self._text.count("\n", self._at, position)
        self._at = position


def _elements(stream: _Stream) -> Iterator[Placed]:
    stream.take("[")
    for number in count(1):
        if stream.take("]"):
            break
        if number > 1 and not stream.take(","):
            raise stream.fault("Expecting ',' delimiter")
        yield f"row {number}", stream.value()
    if stream.peek():
        raise stream.fault("Extra data after the array")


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
