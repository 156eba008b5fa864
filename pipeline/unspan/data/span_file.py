"""A user's file of character spans, which is SEUL's offline selection."""

import re
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel

from unspan.core.errors import UnspanError
from unspan.core.examples import Example
from unspan.core.tokens import Range
from unspan.data.rows import Text, checked, file_rows


class _Span(BaseModel):
    example_id: Text
    start: int | None = None
    end: int | None = None
    text: Text | None = None


def read_span_file(path: Path, forget: Sequence[Example]) -> dict[str, list[Range]]:
    """The spans of every forget example, which are none where the file does not name it."""
    texts = {example.example_id: example.text for example in forget}
    spans: dict[str, list[Range]] = {example_id: [] for example_id in texts}
    for where, row in checked(str(path), file_rows(path), _Span):
        if row.example_id not in texts:
            raise UnspanError(
                f"{path}, {where}: the forget set has no example {row.example_id!r}. "
                f"Use the ids that `unspan show` prints, such as {forget[0].example_id}."
            )
        spans[row.example_id] += _locate(row, texts[row.example_id], f"{path}, {where}")
    if not any(spans.values()):
        raise UnspanError(f"{path} holds no span, so nothing would be forgotten. Add one.")
    return spans


def _locate(span: _Span, text: str, where: str) -> list[Range]:
    if span.start is None and span.end is None and span.text:
        if found := [match.span() for match in re.finditer(re.escape(span.text), text)]:
            return found
        raise UnspanError(f"{where}: {span.text!r} is not in {span.example_id}. Copy it exactly.")
    if span.start is None or span.end is None:
        raise UnspanError(f"{where}: give `start` and `end`, or the span's `text`.")
    if not 0 <= span.start < span.end <= len(text):
        raise UnspanError(
            f"{where}: {span.start} to {span.end} is not a span of {span.example_id}. "
            f"Keep 0 <= start < end <= {len(text)}."
        )
    if span.text not in (None, text[span.start : span.end]):
        raise UnspanError(
            f"{where}: those offsets give {text[span.start : span.end]!r}, not {span.text!r}. "
            "Mend them, or give the `text` alone."
        )
    return [(span.start, span.end)]
