"""Keeping out of a request the people whom an earlier one erased."""

from unspan.corpus.erased import Erased
from unspan.corpus.identifiers import codes_in, key_of, keys_in
from unspan.corpus.people import IsCommon, People
from unspan.corpus.rows import Row


class EarlierPeople:
    """Those who were erased, as far as some rows tell their names and identifiers."""

    def __init__(self, erased: Erased, is_common: IsCommon) -> None:
        self._erased, self._is_common = erased, is_common
        self._names: set[str] = set()
        self._codes: set[str] = set()
        self._people: People | None = None

    def learn(self, row: Row) -> None:
        if names := self._erased.among(row.words):
            self._names.update(names)
            self._codes.update(key_of(code) for code, is_own in codes_in("", row.text) if is_own)
            for example in row.examples:
                codes = codes_in(example.prompt, example.text)
                self._codes.update(key_of(code) for code, is_own in codes if is_own)

    def are_in(self, row: Row) -> bool:
        """Once every row has been learned from. A doubt counts too."""
        self._people = people = self._people or People(self._names, self._is_common)
        named = people.may_be_in(row.words) and people.mentions(row.text)
        in_cells = any(self._erased.named_in(str(cell)) for cell in row.unused.values())
        return bool(named or in_cells or (self._codes and self._codes & keys_in(row.text)))
