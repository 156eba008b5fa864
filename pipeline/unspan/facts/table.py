"""The facts of the forget rows, as one table: whose, which value, and where it stands."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import polars as pl

from unspan.core.examples import ANSWER, Example, Place
from unspan.core.parquet import Schema, read_table, write_table
from unspan.core.tokens import Range
from unspan.facts.words import find_all

# A name is how a row calls its subject. An identifier is a value that one can ask for them by.
Role = Literal["name", "identifier", "value"]

SCHEMA: Schema = {
    **dict.fromkeys(("subject", "value", "role", "example_id"), pl.String),
    **dict.fromkeys(("turn", "start", "end"), pl.Int32),
}


@dataclass(frozen=True)
class Fact:
    """One mention. A value that stands in several places has a fact for each."""

    subject: str
    value: str
    role: Role
    example_id: str
    turn: int  # an index into `Example.turns`
    at: Range

    @property
    def place(self) -> Place:
        return self.turn, self.at


def write_facts(path: Path, facts: Sequence[Fact]) -> None:
    rows = ((f.subject, f.value, f.role, f.example_id, f.turn, *f.at) for f in facts)
    write_table(path, SCHEMA, rows)


def read_facts(path: Path) -> list[Fact]:
    return [
        Fact(subject, value, role, example_id, turn, (start, end))
        for subject, value, role, example_id, turn, start, end in read_table(path, SCHEMA).rows()
    ]


def by_row(facts: Iterable[Fact]) -> dict[str, list[Fact]]:
    found: dict[str, list[Fact]] = {}
    for fact in facts:
        found.setdefault(fact.example_id, []).append(fact)
    return found


def entries(facts: Iterable[Fact]) -> list[list[Fact]]:
    """The mentions of each subject's values, as a reader would count them. Names are left out."""
    found: dict[tuple[str, str], list[Fact]] = {}
    for fact in facts:
        if fact.role != "name":
            found.setdefault((fact.subject, fact.value.casefold()), []).append(fact)
    return list(found.values())


def is_new(value: str, row: Example, place: Place) -> bool:
    """Whether the row has not said it before that place."""
    turn, (start, _) = place
    earlier = [*(text for _, text in row.turns[:turn]), row.turns[turn][1][:start]]
    return not find_all(value, "\n".join(earlier))


def in_order(facts: Iterable[Fact], rows: Sequence[Example]) -> list[Fact]:
    order = {row.example_id: place for place, row in enumerate(rows)}
    return sorted(facts, key=lambda f: (order[f.example_id], f.turn == ANSWER, f.turn, f.at))


def role_of(value: str) -> Role:
    """A short number by itself, such as an age or a year, tells nobody apart."""
    digits = sum(map(str.isdigit, value))
    is_code = digits > (4 if value.isdigit() else 0) or "@" in value
    return "identifier" if is_code else "value"


@dataclass(frozen=True)
class RowTurn:
    row: Example
    number: int
    text: str

    def fact(self, subject: str, role: Role, at: Range) -> Fact:
        return Fact(subject, self.text[slice(*at)], role, self.row.example_id, self.number, at)


def new_turns(rows: Sequence[Example]) -> Iterator[RowTurn]:
    """A conversation is a row for each answer, and each of those repeats the turns before it."""
    seen = {tuple(row.turns[: len(row.turns) - cut]) for row in rows for cut in (0, 1)}
    for row in rows:
        for number, (_, text) in enumerate(row.history):
            if (start := row.history[: number + 1]) not in seen:
                seen.add(start)
                yield RowTurn(row, number, text)
        yield RowTurn(row, len(row.history), row.prompt)
        yield RowTurn(row, ANSWER, row.text)
