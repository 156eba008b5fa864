"""A file of labelled spans. Unlike a span file, it may be about other texts too."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import NonNegativeInt

from unspan.core.errors import UnspanError
from unspan.core.examples import Example, row_id
from unspan.core.tokens import Range
from unspan.core.words import term_key
from unspan.data.rows import Text, checked
from unspan.data.span_file import Marks, locate, span_rows


class _Label(Marks):
    example_id: Text | None = None
    row: NonNegativeInt | None = None  # of a benchmark's forget split
    entity: Text | None = None


def read_label_file(
    path: Path, forget: Sequence[Example], encoding: str, key: str
) -> tuple[dict[str, list[Range]], int]:
    """The spans of the texts that have any, and how many rows were about another text."""
    texts = {example.example_id: example.text for example in forget}
    labels: dict[str, list[Range]] = {}
    others = 0
    for where, label in checked(str(path), span_rows(path, encoding, key, _Label), _Label):
        if label.example_id is None and label.row is None:
            raise UnspanError(
                f"{path}, {where}: give the `example_id` or the `row` that it labels."
            )
        name = label.example_id or row_id("forget", label.row or 0)
        text, quoted = texts.get(name, ""), (label.text or label.entity or "").strip()
        fits = term_key(quoted) in term_key(text[label.start : label.end])
        # Another split has the same row numbers, for other texts.
        if name not in texts or not (fits or label.example_id):
            others += 1
            continue
        by_offsets = fits and label.start is not None
        marks = label.model_copy(update={"text": None if by_offsets else quoted or None})
        if spans := locate(marks, name, text, f"{path}, {where}"):
            labels.setdefault(name, []).extend(spans)
    return labels, others
