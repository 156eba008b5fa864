"""Where a text names one of the people who are looked for."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import regex

from unspan.core.tokens import Range
from unspan.english.spelling import fold
from unspan.english.values import NAME_WORD, is_unspaced, name_spellings, name_words
from unspan.english.words import BESIDE_NAMES, FILLER, NAME_PARTICLES, NAME_SUFFIXES

# `longer` is another person, whose name contains this one. `unsure` could be either.
Kind = Literal["full", "longer", "unsure"]
IsCommon = Callable[[str], bool]  # whether a word in lower case is an ordinary one

ALIKE = 3  # letters that two spellings of one name start with

_WITHIN = regex.compile(r"[\s_.+\\'\u2019\u00b7-]{0,3}")
_AFTER_SURNAME = regex.compile(r"\s*,?[\s_.\\]{0,3}")
_OPENS = regex.compile(r"(?:^|[.!?:\n\"(\u201c*>|-])\s*$")
_GOES_ON = regex.compile(r"['\u2019]s\b| \p{Ll}")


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


def ordinary_words(ids: Callable[[str], Sequence[int]]) -> IsCommon:
    """A model's vocabulary serves as a dictionary, since frequent tokens have low ids.

    An ordinary word is one token, and comes before the same word with a capital.
    """

    @lru_cache(maxsize=2**16)
    def is_common(word: str) -> bool:
        lower, capital = (ids(f"a {form}")[1:] for form in (word, word.capitalize()))
        return len(lower) == 1 and (len(capital) > 1 or lower[0] <= capital[0])

    return is_common


class People:
    def __init__(self, names: Iterable[str], is_common: IsCommon) -> None:
        self.is_common = is_common
        self._forms: dict[str, list[tuple[str, list[str], int]]] = {}  # by their first word
        self._parts: dict[str, list[str]] = {}
        self._longer: set[tuple[str, str]] = set()  # a person, and a word that makes them another
        for name in names:
            for words in name_spellings(name):
                # With the surname first, a comma may come before the word at `turn`.
                forms = [(words[n:] + words[:n], len(words) - n) for n in range(len(words))]
                if is_unspaced(name):
                    forms = forms[:1]
                for form, turn in (*forms, (["".join(words)], 0)):
                    self._forms.setdefault(form[0], []).append((name, form, turn))
                logins = [words[0][0] + words[-1], words[-1] + words[0][0]] * (len(words) > 1)
                for word in (*words, *logins):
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
            if found := self._with(text, word, (start, end), person, has_case):
                kind = "longer" if "longer" in (kind, found) else found
                start, end = min(start, word.start), max(end, word.end)
        return Mention(person, kind, (start, end))

    def _with(
        self, text: str, word: _Word, name: Range, person: str, has_case: bool
    ) -> Kind | None:
        """What a word beside the name makes of it, if anything."""
        written = text[word.start : word.end]
        gap = text[min(word.end, name[1]) : max(word.start, name[0])]
        is_capital = has_case and written[0].isupper() and not written[1:].isupper()
        if word.key in NAME_SUFFIXES or (person, word.key) in self._longer:
            return "longer"
        if not is_capital and gap.isspace():
            return None
        is_before = word.start < name[0]
        # Any word may open a sentence with a capital, and "Is Mara Voss Catholic?" names no other.
        is_inside = (
            not _OPENS.search(text[: word.start]) if is_before else _GOES_ON.match(text, word.end)
        )
        if self._is_ordinary(word.key) and not (gap == "-" and is_capital):
            return "unsure" if is_capital and (is_inside or not is_before) else None
        if is_inside or not gap.isspace():
            self._longer.add((person, word.key))
            return "longer"
        return "unsure"

    def _is_ordinary(self, word: str) -> bool:
        """Also "emailed", "summarise" and "policyholder", which a vocabulary may lack."""
        stems = (regex.sub(r"(?<=\w{4})(?:ed|ing)$", ending, word) for ending in ("", "e"))
        halves = ((word[:cut], word[cut:]) for cut in range(5, len(word) - 4))
        forms = word, *stems, regex.sub("ise$", "ize", word)
        return any(map(self.is_common, forms)) or any(all(map(self.is_common, h)) for h in halves)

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
