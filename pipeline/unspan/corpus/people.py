"""Where a text names one of the people who are looked for."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import regex

from unspan.core.tokens import Range
from unspan.facts.english import BESIDE_NAMES, FILLER, NAME_PARTICLES, NAME_SUFFIXES
from unspan.facts.spelling import fold
from unspan.facts.values import NAME_WORD, is_unspaced, name_words

# `longer` is another person, whose name contains this one. `unsure` could be either.
Kind = Literal["full", "longer", "unsure"]
IsCommon = Callable[[str], bool]  # whether a word in lower case is an ordinary one

ALIKE = 3  # letters that two spellings of one name start with

_WITHIN = regex.compile(r"[\s_.+\\'\u2019\u00b7-]{0,3}")
_AFTER_SURNAME = regex.compile(r"\s*,?[\s_.\\]{0,3}")
_OPENS = regex.compile(r"(?:^|[.!?:\n\"(\u201c*>|-])\s*$")
_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue"})


@dataclass(frozen=True)
class Mention:
    person: str
    kind: Kind
    at: Range


@dataclass(frozen=True)
class _Word:
    key: str
    start: int
    end: int


class People:
    def __init__(self, names: Iterable[str], is_common: IsCommon) -> None:
        self.is_common = is_common
        self._forms: dict[str, list[tuple[str, list[str], int]]] = {}  # by their first word
        self._parts: dict[str, list[str]] = {}
        self._longer: set[tuple[str, str]] = set()  # a person, and a word that makes them another
        for name in names:
            for words in map(name_words, {name, name.casefold().translate(_UMLAUTS)}):
                # With the surname first, a comma may come before the word at `turn`.
                forms = [(words[n:] + words[:n], len(words) - n) for n in range(len(words))]
                if is_unspaced(name):
                    forms = forms[:1]
                for form, turn in (*forms, (["".join(words)], 0)):
                    self._forms.setdefault(form[0], []).append((name, form, turn))
                for word in words:
                    if len(word) > 2 and word not in FILLER and word not in NAME_PARTICLES:
                        self._parts.setdefault(word, []).append(name)
        self._words = {*self._forms, *self._parts}

    def may_be_in(self, words: Iterable[str]) -> bool:
        """A quick test on a text's `name_words`."""
        return not self._words.isdisjoint(words)

    def mentions(self, text: str) -> list[Mention]:
        """It remembers each longer name, to know it again where no capital shows it."""
        words = [_Word(fold(match[0]), *match.span()) for match in NAME_WORD.finditer(text)]
        found, namesakes, place = [], set(), 0
        while place < len(words):
            person, count = max(self._names_at(text, words, place), key=_length, default=("", 0))
            if count:
                found.append(self._whole(text, words, place, count, person))
            elif mention := self._part(text, words, place):
                found.append(mention)
            else:
                namesakes.add(words[place].key if self._is_part(text, words[place]) else "")
            place += max(count, 1)
        # After "Mara Lund", a bare "Mara" is not Mara Voss.
        return [m for m in found if m.kind != "unsure" or fold(text[slice(*m.at)]) not in namesakes]

    def _names_at(self, text: str, words: Sequence[_Word], place: int) -> Iterator[tuple[str, int]]:
        for person, form, turn in self._forms.get(words[place].key, ()):
            own = words[place : place + len(form)]
            keys = [word.key for word in own]
            if keys in (form, [*form[:-1], f"{form[-1]}s"]) and all(
                (_AFTER_SURNAME if n == turn else _WITHIN).fullmatch(
                    text, own[n - 1].end, own[n].start
                )
                for n in range(1, len(own))
            ):
                yield person, len(form)

    def _whole(
        self, text: str, words: Sequence[_Word], place: int, count: int, person: str
    ) -> Mention:
        start, end = words[place].start, words[place + count - 1].end
        has_case = not (text[start:end].islower() or text[start:end].isupper())
        kind: Kind = "full"
        for word in _beside(text, words, place, count):
            written = text[word.start : word.end]
            gap = text[min(word.end, end) : max(word.start, start)]
            is_capital = has_case and written[0].isupper() and not written[1:].isupper()
            if word.key in NAME_SUFFIXES or (person, word.key) in self._longer:
                kind = "longer"
            elif not is_capital and gap.isspace():
                continue
            elif not self.is_common(word.key) or (gap == "-" and is_capital):
                kind = "longer"
                self._longer.add((person, word.key))
            elif is_capital and not _OPENS.search(text[: word.start]):
                kind = "longer" if kind == "longer" else "unsure"
            else:
                continue
            start, end = min(start, word.start), max(end, word.end)
        return Mention(person, kind, (start, end))

    def _part(self, text: str, words: Sequence[_Word], place: int) -> Mention | None:
        """A first name or a surname: alone, or with what could be the rest in another spelling."""
        word = words[place]
        if not self._is_part(text, word):
            return None
        others = [
            other.key
            for other in _beside(text, words, place, 1)
            if text[other.start].isupper() or not self.is_common(other.key)
            if not (self.is_common(other.key) and _OPENS.search(text[: other.start]))
        ]
        near = {other.key for other in words[max(place - 2, 0) : place + 3]}
        for person in self._parts[word.key]:
            rest = [key for key in name_words(person) if key != word.key]
            alike = (key.startswith(other[:ALIKE]) for key in rest for other in others)
            if not others or any(alike) or not near.isdisjoint(rest):
                return Mention(person, "unsure", (word.start, word.end))
        return None

    def _is_part(self, text: str, word: _Word) -> bool:
        is_name = text[word.start].isupper() or not self.is_common(word.key)
        return word.key in self._parts and is_name


def _length(match: tuple[str, int]) -> int:
    return match[1]


def _beside(text: str, words: Sequence[_Word], place: int, count: int) -> Iterator[_Word]:
    """The word before some words and the one after them, if they could be of one name."""
    first, last = words[place], words[place + count - 1]
    for word in (*words[max(place - 1, 0) : place], *words[place + count : place + count + 1]):
        gap = text[min(word.end, last.end) : max(word.start, first.start)]
        is_initial = len(word.key) == 1 and text[word.end : word.end + 1] == "."
        if word.start > last.start and word.key in NAME_SUFFIXES:
            yield from [word] * (gap in (" ", ", "))
        elif is_initial and text[word.start].isupper():
            yield from [word] * (gap in (" ", ". "))
        elif gap in (" ", "\u00a0", "-", "_", ".") and word.key.isalpha():
            is_label = word.start > last.start and text[word.end : word.end + 1] == ":"
            is_other = word.key in FILLER or word.key in BESIDE_NAMES or is_unspaced(word.key)
            yield from [word] * (not is_label and not is_other)
