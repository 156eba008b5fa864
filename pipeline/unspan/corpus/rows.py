"""A corpus, read anew for each pass over it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from unspan.core.errors import UnspanError
from unspan.core.examples import Example
from unspan.corpus.people import People
from unspan.data.rows import UnusableRow
from unspan.data.user_rows import (
    NAMED_FAULTS,
    InputSettings,
    RowReader,
    explain_faults,
    placed_rows,
)
from unspan.english.values import name_words

KEY = "data.corpus"


@dataclass(frozen=True)
class Row:
    """A conversation has an example for each of the assistant's turns."""

    where: str
    examples: Sequence[Example]
    text: str  # of all its turns, and of its cell `subject`
    words: list[str]
    unused: Mapping[str, Any]  # its other cells

    @classmethod
    def of(
        cls,
        where: str,
        examples: Sequence[Example],
        last_turns: Sequence[str] = (),
        unused: Mapping[str, Any] | None = None,
    ) -> "Row":
        text = "\n".join([examples[-1].all_text, *last_turns, examples[-1].subject or ""])
        return cls(where, examples, text, name_words(text), unused or {})


class Corpus:
    def __init__(self, settings: InputSettings, people: People) -> None:
        """A row that cannot be read is passed over, unless it names one of the `people`."""
        self._settings, self._people, self._is_read = settings, people, False

    def __iter__(self) -> Iterator[Row]:
        # The readers say what they pass over, and once is enough.
        with redirect_stdout(None) if self._is_read else nullcontext():
            yield from self._rows()
        self._is_read = True

    def _rows(self) -> Iterator[Row]:
        source, placed = placed_rows(KEY, self._settings, Path(), limited=False)
        reader, read, skipped = RowReader(KEY, self._settings.columns), 0, 0
        faults: dict[str, list[str]] = {}
        for where, raw in placed:
            try:
                found = reader.read(raw)
            except UnusableRow as fault:
                if self._names_somebody(repr(raw)):
                    raise UnspanError(explain_faults(source, {str(fault): [where]})) from None
                if (skipped := skipped + 1) <= NAMED_FAULTS:
                    faults.setdefault(str(fault), []).append(where)
                continue
            if found.examples:
                read += 1
                yield Row.of(where, found.examples, found.last_turns, found.unused)
        if not read:
            raise UnspanError(explain_faults(source, faults) or f"{source} has no rows.")
        print(f"{source}: read {read:,} rows.")
        if reader.unused:
            print(f"Did not use the column or field {', '.join(map(repr, reader.unused))}.")
        if skipped:
            print(f"Passed over {skipped:,} rows that cannot be used, and that name no subject:")
            print(explain_faults(source, faults))

    def _names_somebody(self, text: str) -> bool:
        mentions = self._people.mentions(text.replace("\\n", "\n"))
        return any(mention.kind == "full" for mention in mentions)
