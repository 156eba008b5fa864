"""The words of a text in any script, and where a text says a value."""

from functools import lru_cache
from typing import NamedTuple

import regex

from unspan.core.tokens import Range, overlaps
from unspan.core.words import UNSPACED

_SPACED = rf"(?:(?!{UNSPACED})\w)"
_BETWEEN_DIGITS = r"[ ./-]"
# An address or a code is one word, and so are groups of digits.
_WORD = regex.compile(
    rf"{UNSPACED}\p{{M}}*|{_SPACED}+(?:(?:[./@+-]|(?<=\d)[ ,:](?=\d+\b)){_SPACED}+)*"
)


class Word(NamedTuple):
    key: str  # without its case
    start: int
    end: int


@lru_cache(maxsize=2**14)
def split_words(text: str) -> list[Word]:
    return [Word(match[0].casefold(), *match.span()) for match in _WORD.finditer(text)]


def keys_of(text: str) -> frozenset[str]:
    return frozenset(word.key for word in split_words(text))


def find_all(value: str, text: str) -> list[Range]:
    """As whole words, in any case and with any spacing. A long number may be grouped anyhow."""
    return [match.span() for match in _pattern(value).finditer(text)]


@lru_cache(maxsize=2**12)
def _pattern(value: str) -> regex.Pattern[str]:
    before, after = (regex.match(_SPACED, edge) for edge in (value[:1], value[-1:]))
    body = r"\s*".join(map(regex.escape, value.split()))
    if len(digits := regex.sub(_BETWEEN_DIGITS, "", value)) > 4 and digits.isdigit():
        body = f"{_BETWEEN_DIGITS}?".join(digits)
    start, end = rf"(?<!{_SPACED})" if before else "", rf"(?!{_SPACED})" if after else ""
    return regex.compile(start + body + end, regex.IGNORECASE | regex.FULLCASE)


def is_same(one: str, other: str) -> bool:
    return one.casefold().split() == other.casefold().split()


def swap(text: str, old: str, new: str) -> str:
    """A first name or a surname alone becomes the other's."""
    ends = ((old.split()[place], new.split()[place]) for place in (0, -1))
    found: dict[Range, str] = {}
    for before, after in ((old, new), *ends):
        free = (at for at in find_all(before, text) if not any(overlaps(at, x) for x in found))
        found |= dict.fromkeys(list(free), after)
    for (start, end), after in sorted(found.items(), reverse=True):
        text = text[:start] + after + text[end:]
    return text
