"""One spelling for what a reader takes for the same: letters, numbers in words, and dates."""

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache

import regex

from unspan.core.tokens import Range
from unspan.english.words import MONTHS, NUMBERS, ORDINALS

# Unicode has no decomposition for these.
_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe", "\u0131": "i"})
_NUMBER_WORD = rf"(?:{'|'.join(NUMBERS)})\b"
_PRONOUN = r"(?<=\b(?:no|any|the|this|that|which|each) )one\b(?! hundred| thousand)|one of\b"
_NUMBER_PHRASE = regex.compile(
    rf"\b(?!{_PRONOUN}){_NUMBER_WORD}(?:(?:[ -]|(?<=hundred|thousand) and ){_NUMBER_WORD})*"
)
_SCALED = regex.compile(r"(?<![\w.])\d{1,3}(?:\.\d{1,3})?(?:k| thousand| million)\b")

_MONTH = rf"(?P<month>{'|'.join(f'{name[:3]}(?:{name[3:]})?' for name in MONTHS)}|sept)\b\.?"
_DAY = r"(?P<day>[0-3]?\d)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>\d{4}|\d\d ?\d\d)"
_DATE = regex.compile(
    r"(?<![\da-z]|\d[-/.])(?:"
    rf"{_DAY}\.?(?: of |[ -]?){_MONTH}(?:,?[ -]?{_YEAR})?"
    rf"|{_MONTH}(?: of|,)? (?P<year>\d{{4}})"
    rf"|{_MONTH} (?:the )?{_DAY}(?:,? {_YEAR})?"
    r"|(?P<year>\d{4})[-/.年] ?(?P<month>[01]?\d)[-/.月] ?(?P<day>[0-3]?\d)日?"
    r"|(?P<either>[0-3]?\d)[-/.](?P<either>[0-3]?\d)[-/.](?P<year>\d{4}|\d\d)"
    r")(?![-/.]?\d)"
)

# A year in its century, a month and a day. A date may lack the first or the last.
Date = tuple[int | None, int, int | None]


@dataclass(frozen=True)
class Plain:
    """A text in lower case, without accents, and with its numbers in ASCII digits."""

    text: str
    sources: tuple[Range, ...]  # for each character, where it came from
    squeezed: str  # its letters and digits alone

    def source(self, start: int, end: int) -> Range:
        return self.sources[start][0], self.sources[end - 1][1]


@lru_cache(maxsize=4096)
def plain(text: str) -> Plain:
    pieces = [(c, (at, at + 1)) for at, original in enumerate(text) for c in _plain(original)]
    for pattern, rewrite in ((_SCALED, _scaled), (_NUMBER_PHRASE, _in_digits)):
        for phrase in reversed(list(pattern.finditer("".join(c for c, _ in pieces)))):
            start, end = phrase.span()
            source = pieces[start][1][0], pieces[end - 1][1][1]
            pieces[start:end] = [(c, source) for c in rewrite(phrase[0])]
    letters = "".join(c for c, _ in pieces)
    squeezed = regex.sub(r"[\W_]", "", letters)
    return Plain(letters, tuple(source for _, source in pieces), squeezed)


def fold(text: str) -> str:
    """In lower case and without accents. Unlike `plain`, it is fast enough for a whole corpus."""
    return text.lower() if text.isascii() else "".join(map(_plain, text))


def find_dates(text: str) -> Iterator[tuple[set[Date], Range]]:
    """Each with its readings, of which 03/04/1984 has two."""
    found = plain(text)
    for match in _DATE.finditer(found.text):
        year = int(match["year"].replace(" ", "")) % 100 if match["year"] else None
        pairs: list[tuple[int, int | None]]
        if either := list(map(int, match.captures("either"))):
            pairs = [(either[0], either[1]), (either[1], either[0])]
        else:
            pairs = [(_month(match["month"]), int(match["day"]) if match["day"] else None)]
        if dates := {(year, m, d) for m, d in pairs if 1 <= m <= 12 and d != 0 and (d or 0) <= 31}:
            yield dates, found.source(match.start(), match.start() + len(match[0].rstrip(".")))


def same_date(a: Date, b: Date) -> bool:
    """They agree in all that both give, which is more than the month."""
    shared = [(x, y) for x, y in zip(a, b, strict=True) if x is not None and y is not None]
    return len(shared) > 1 and all(x == y for x, y in shared)


def _month(written: str) -> int:
    return int(written) if written.isdigit() else [m[:3] for m in MONTHS].index(written[:3]) + 1


@cache
def _plain(character: str) -> str:
    if character.isdecimal():
        return str(unicodedata.decimal(character))
    parts = unicodedata.normalize("NFKD", character).casefold().translate(_LETTERS)
    return unicodedata.normalize("NFC", regex.sub(r"[\u0300-\u036f]", "", parts))


def _scaled(phrase: str) -> str:
    """85k is 85000."""
    number = float(phrase.split()[0].rstrip("k"))
    return str(round(number * (10**6 if phrase.endswith("million") else 10**3)))


def _in_digits(phrase: str) -> str:
    """ "forty-two" is 42, "four two" is 4 2, and "nineteen eighty-four" is 19 84."""
    numbers: list[int] = []
    room = 0  # the next word adds to the last number if it is less than this
    words = regex.findall(_NUMBER_WORD, phrase)
    for value in (NUMBERS[word] for word in words):
        if value >= 100 and numbers:
            scaled = numbers[-1] % (1000 if value == 100 else 1000 * value)
            numbers[-1] += scaled * (value - 1)
        elif 0 < value < room:
            numbers[-1] += value
        else:
            numbers.append(value)
        room = value if value >= 100 else 10 if value >= 20 else 0
    return " ".join(map(str, numbers)) + ("th" if words[-1] in ORDINALS else "")
