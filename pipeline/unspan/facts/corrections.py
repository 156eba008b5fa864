"""A user's changes to the facts: entries that were added or struck, and reviewed spans."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from itertools import groupby
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from unspan.core.examples import ANSWER, Example
from unspan.core.files import damaged, read_fields, write_fields
from unspan.core.tokens import Labels, Range, overlaps
from unspan.facts.table import Fact, RowTurn, by_row, in_order, new_turns, role_of
from unspan.facts.words import find_all, is_same, split_words

FILE = "facts.json"  # in data.folder


@dataclass(frozen=True)
class Corrections:
    added: list[str] = field(default_factory=list)
    struck: list[str] = field(default_factory=list)

    def changed(self, added: Sequence[str], struck: Sequence[str]) -> "Corrections":
        """The later word about a value holds."""

        def others(values: Sequence[str]) -> list[str]:
            return [v for v in values if not any(is_same(v, new) for new in (*added, *struck))]

        return Corrections([*others(self.added), *added], [*others(self.struck), *struck])

    def applied(self, facts: Sequence[Fact], rows: Sequence[Example]) -> list[Fact]:
        """An added value takes the place of any part of it that was found."""
        found = [
            fact
            for fact in facts
            if fact.role == "name" or not any(is_same(fact.value, v) for v in self.struck)
        ]
        subjects = _subjects(facts, rows)
        for value in self.added:
            for turn in new_turns(rows):
                for at in find_all(value, turn.text):
                    new = turn.fact(subjects[turn.row.example_id], role_of(value), at)
                    if not any(_holds(old, new) and old.role != "name" for old in found):
                        found = [*(old for old in found if not _holds(new, old)), new]
        return in_order(found, rows)


def read_corrections(folder: Path | None) -> Corrections:
    if folder is None or not (folder / FILE).exists():
        return Corrections()
    try:
        return TypeAdapter(Corrections).validate_python(read_fields(folder / FILE))
    except ValidationError as error:
        raise damaged(folder / FILE, error) from error


def write_corrections(folder: Path, corrections: Corrections) -> None:
    write_fields(folder / FILE, **asdict(corrections))


def with_spans(facts: Sequence[Fact], rows: Sequence[Example], spans: Labels) -> list[Fact]:
    """The answer of each row in `spans` has the values that they mark, in whole words."""
    found, subjects, known = [], _subjects(facts, rows), by_row(facts)
    for row in rows:
        own = known.get(row.example_id, [])
        if (marked := spans.get(row.example_id)) is not None:
            own = [fact for fact in own if _is_marked(fact, marked)]
            taken, answer = [f.at for f in own if f.turn == ANSWER], RowTurn(row, ANSWER, row.text)
            for at in _whole_words(row.text, marked, taken):
                own.append(answer.fact(subjects[row.example_id], role_of(row.text[slice(*at)]), at))
        found += own
    return in_order(found, rows)


def _is_marked(fact: Fact, marked: Sequence[Range]) -> bool:
    """Spans have no say in names, nor in the other turns."""
    is_exempt = fact.turn != ANSWER or fact.role == "name"
    return is_exempt or any(overlaps(fact.at, at) for at in marked)


def _whole_words(text: str, marked: Sequence[Range], taken: Sequence[Range]) -> Iterator[Range]:
    def span_of(word: Range) -> Range | None:
        is_free = not any(overlaps(word, at) for at in taken)
        return next((at for at in marked if is_free and overlaps(word, at)), None)

    for span, group in groupby(((word.start, word.end) for word in split_words(text)), span_of):
        if span:
            words = list(group)
            yield words[0][0], words[-1][1]


def _subjects(facts: Sequence[Fact], rows: Sequence[Example]) -> dict[str, str]:
    named = {fact.example_id: fact.subject for fact in facts}
    return {row.example_id: named.get(row.example_id, row.subject or "") for row in rows}


def _holds(outer: Fact, inner: Fact) -> bool:
    is_inside = outer.at[0] <= inner.at[0] and inner.at[1] <= outer.at[1]
    return is_inside and (outer.example_id, outer.turn) == (inner.example_id, inner.turn)
