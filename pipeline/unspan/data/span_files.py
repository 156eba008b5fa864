"""Files in which a person marks spans: reviewed exports, and labels to measure masks by."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from pydantic import BaseModel, NonNegativeInt

from unspan.core.errors import UnspanError
from unspan.core.examples import Example, row_id
from unspan.core.settings import Encoding, Settings
from unspan.core.tokens import Range
from unspan.core.words import term_key
from unspan.data.files import ReadingSettings, file_rows
from unspan.data.rows import Placed, Unreadable, column_name, is_blank
from unspan.data.splits import Text, checked

_PIECE = re.compile(r"\\(?P<escaped>[\\\[\]])|(?P<mark>\[\[|\]\])|(?P<plain>.)", re.DOTALL)


def mark(text: str, spans: Sequence[Range]) -> str:
    """The spans are in order and apart. The text's own brackets get a backslash."""
    edges = [0, *(edge for span in spans for edge in span), len(text)]
    pieces = (re.sub(r"[\\\[\]]", r"\\\g<0>", text[a:b]) for a, b in pairwise(edges))
    return "".join(f"[[{piece}]]" if index % 2 else piece for index, piece in enumerate(pieces))


def unmark(marked: str) -> tuple[str, list[Range]]:
    """Raises ValueError where the brackets do not pair up."""
    characters: list[str] = []
    edges: list[int] = []
    for piece in _PIECE.finditer(marked):
        if not piece["mark"]:
            characters.append(piece["escaped"] or piece["plain"])
        elif piece["mark"] == ("]]" if len(edges) % 2 else "[["):
            edges.append(len(characters))
        else:
            raise ValueError(f"a {piece['mark']} stands out of turn")
    if len(edges) % 2:
        raise ValueError("a [[ is never closed")
    spans = zip(edges[::2], edges[1::2], strict=True)
    return "".join(characters), [(start, end) for start, end in spans if start < end]


class Marks(BaseModel):
    start: int | None = None
    end: int | None = None
    text: Text | None = None
    marked: str | None = None


class _Span(Marks):
    example_id: Text


def read_span_file(
    path: Path, forget: Sequence[Example], encoding: str | None = None, key: str = "--"
) -> dict[str, list[Range]]:
    """The spans of every forget example, which are none where the file does not name it."""
    texts = {example.example_id: example.text for example in forget}
    spans: dict[str, list[Range]] = {example_id: [] for example_id in texts}
    for where, row in checked(str(path), span_rows(path, encoding, key, _Span), _Span):
        if row.example_id not in texts:
            raise UnspanError(
                f"{path}, {where}: the forget set has no example {row.example_id!r}. "
                f"Use the ids that `unspan show` prints, such as {forget[0].example_id}."
            )
        name = row.example_id
        spans[name] += locate(row, name, texts[name], f"{path}, {where}")
    if not any(spans.values()):
        raise UnspanError(f"{path} holds no span, so nothing would be forgotten. Add one.")
    return spans


def span_rows(path: Path, encoding: str | None, key: str, kind: type[Marks]) -> Iterator[Placed]:
    fields = {column_name(name): name for name in kind.model_fields}
    for where, row in file_rows(path, fields, ReadingSettings(encoding=encoding), key):
        if isinstance(row, Unreadable):
            raise UnspanError(f"{path}, {where}: {row.reason}.")
        if not isinstance(row, dict):
            yield where, row
        elif cells := {column_name(n): cell for n, cell in row.items() if not is_blank(cell)}:
            # A spreadsheet turns a text without marks, such as a date, into whatever it likes.
            if isinstance(cells.get("marked"), Unreadable):
                cells["marked"] = ""
            if isinstance(name := cells.get("example id"), str):
                cells["example id"] = name.strip()
            yield where, {fields[name]: cells[name] for name in cells if name in fields}


def _marked_spans(marked: str, text: str, where: str) -> list[Range]:
    try:
        bare, spans = unmark(marked.replace("\r\n", "\n"))
    except ValueError as fault:
        raise UnspanError(f"{where}: {fault}. Put each span between [[ and ]].") from None
    # The export puts a ' before what a spreadsheet would run, and a spreadsheet may hide it.
    body = text.strip()
    if spans and bare.strip() not in (body, f"'{body}"):
        raise UnspanError(
            f"{where}: the text between the marks was changed, or the forget set was. Only add or "
            f"remove [[ and ]]; it should read {mark(body, [])[:200]!r}."
        )
    shift = len(text.rstrip()) - len(bare.rstrip())
    return [(max(start + shift, 0), min(end + shift, len(text))) for start, end in spans]


def locate(span: Marks, example_id: str, text: str, where: str) -> list[Range]:
    if span.marked is not None:
        return _marked_spans(span.marked, text, where)
    if span.start is None and span.end is None and span.text:
        if found := [match.span() for match in re.finditer(re.escape(span.text), text)]:
            return found
        raise UnspanError(f"{where}: {span.text!r} is not in {example_id}. Copy it exactly.")
    if span.start is None or span.end is None:
        raise UnspanError(f"{where}: give `start` and `end`, the span's `text`, or `marked`.")
    if not 0 <= span.start < span.end <= len(text):
        raise UnspanError(
            f"{where}: {span.start} to {span.end} is not a span of {example_id}. "
            f"Keep 0 <= start < end <= {len(text)}."
        )
    if span.text not in (None, text[span.start : span.end]):
        raise UnspanError(
            f"{where}: those offsets give {text[span.start : span.end]!r}, not {span.text!r}. "
            "Mend them, or give the `text` alone."
        )
    return [(span.start, span.end)]


class _Label(Marks):
    example_id: Text | None = None
    row: NonNegativeInt | None = None  # of a benchmark's forget split
    entity: Text | None = None


def read_label_file(
    path: Path, forget: Sequence[Example], encoding: str | None, key: str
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


class SpanFileSettings(Settings):
    file: str
    encoding: Encoding | None = None
