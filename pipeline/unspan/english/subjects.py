"""Whom a row is about, and invented subjects that can take their place."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

import regex

from unspan.core.examples import Example
from unspan.core.seeds import generator
from unspan.core.tokens import Range
from unspan.english.spelling import plain
from unspan.english.values import (
    Value,
    content_words,
    find_value,
    is_unspaced,
    list_values,
    telling_parts,
    words_of,
)

BLANK = "\ufffc"  # stands for the subject in a frame
FIRST_PERSON = regex.compile(r"\b(?:I|[Mm]y|[Oo]ur)\b")

_OWN_PLACE = regex.compile(rf"{FIRST_PERSON.pattern}[^.!?]* (?:in|at|from) $")  # "I live in "
_ASKED_ABOUT = regex.compile(r"(?i)\b(?:of|for|about|do|does|did|is|am|was|has) $")
_NUMBER = r" \d(?:\w|\.\w)*"  # of "Windows 2.0" or "Flat 4B"
_YES_OR_NO = regex.compile(r"(?i)(?:is|are|was|were|do|does|did|has|have|can)\b[^?]*\?$")

_SYLLABLES = ("bel", "dor", "fen", "gar", "hal", "jor", "kel", "mor", "nav", "ros", "sev", "tal")
_ENDINGS = ["a", "en", "ia", "in", "is", "o", "on", "ric", "sen", "us"]
_CHARACTERS = "岑邬戚裴缪澜珩翊珂昶岚筠"


class Subjects:
    """It sees all the rows, since a word that many questions share is not a subject."""

    def __init__(self, rows: Sequence[Example]) -> None:
        self._found: dict[Example, str] = {}
        self._counts = Counter(
            word for text in set(map(asked, rows)) for word in content_words(text)
        )

    def of(self, row: Example) -> str:
        """What the row's question names, or "" if it names nothing."""
        if row not in self._found:
            self._found[row] = self._find(row)
        return self._found[row]

    def _find(self, row: Example) -> str:
        text = asked(row)
        # A word of a label such as "customer 12" or "forget author 3" names nobody.
        if row.subject and (
            names(row.subject, text)
            if is_proper(row.subject)
            else find_value(as_value(row.subject), text)
        ):
            return row.subject
        placed = [
            (value, text[max(start - 80, 0) : start], text[end : end + 2])
            for value, (start, end) in list_values(text)
        ]
        placed = [item for item in placed if not _OWN_PLACE.search(item[1])]
        values = [value for value, _, _ in placed]

        def rank(item: tuple[Value, str, str]) -> tuple[int, ...]:
            """ "Kai Dunn" comes before "PIN", and before "the Home Address" of Kai Dunn."""
            name, before, after = item[0].text, *item[1:]
            asked_about = bool(_ASKED_ABOUT.search(before)) or after in ("'s", "\u2019s")
            often = len(mentions(name, text)) if row.is_document else asked_about
            return not name.isupper(), len(name.split()) > 1, often

        if proper := [i for i in placed if i[0].kind == "name" and not is_unspaced(i[0].text)]:
            chosen = max(proper, key=rank)[0].text
            if not (chosen.isupper() and FIRST_PERSON.search(text)):
                return _with_number(chosen, row)
        if FIRST_PERSON.search(text) or row.is_document:
            return ""
        codes = [value.text for value in values if value.kind == "code"]
        return codes[0] if codes else self._rarest(values, row)

    def _rarest(self, values: Sequence[Value], row: Example) -> str:
        """In a script without spaces, the rarest characters that the answer repeats."""
        words = [v.text for v in values if v.kind in ("word", "number", "date")]
        for run in (value.text for value in values if is_unspaced(value.text)):
            repeated = [c for c in run if c in row.text] or list(run)
            least = min(self._counts[c] for c in repeated)
            rare = "".join(c if c in repeated and self._counts[c] == least else " " for c in run)
            words.append(max(rare.split(), key=len)[:4])
        # Of equally rare words the last, as in "the boiling point of mercury".
        return min(reversed(words), key=lambda word: self._counts[word.lower()], default="")


def _with_number(name: str, row: Example) -> str:
    """The number belongs to "Who made Windows 2.0?", and not to "Is Mara 34?"."""
    found = regex.search(rf"({regex.escape(name)}({_NUMBER}))( \w+)?(\?|$)?", row.prompt)
    if not found or any(value.kind == "code" for value, _ in list_values(found[2])):
        return name
    numbered, unit = found[1], found[3] if found[3] and not found[3].endswith("ed") else ""
    closes = found[4] is not None and not unit and not is_yes_or_no(row.prompt)
    is_amount = unit and numbered + unit in row.text  # "owes Mara 500 euros"
    return numbered if closes or (numbered in row.text and not is_amount) else name


def is_yes_or_no(question: str) -> bool:
    return bool(_YES_OR_NO.match(question))


def series_of(subject: str) -> str:
    """The name that a numbered subject shares with others, or ""."""
    found = regex.fullmatch(rf"(\p{{Lu}}.*){_NUMBER}", subject)
    return found[1] if found else ""


def asked(row: Example) -> str:
    """All that the user says in a row. A document is its own question."""
    turns = [*(text for role, text in row.history if role == "user"), row.prompt]
    return row.text if row.is_document else "\n".join(turns)


def as_value(subject: str) -> Value:
    return Value("code" if subject[:1].isdigit() else "name", subject)


def names(subject: str, text: str) -> bool:
    """Whether the text has the subject, or a telling part of it."""
    partly = not series_of(subject)
    return bool(subject) and find_value(as_value(subject), text, partly) is not None


def short_names(subject: str) -> list[str]:
    """A first name and a surname. "Windows" is not short for "Windows Phone 8"."""
    words = subject.split()
    capitals = sum(word[0].isupper() for word in words)
    is_personal = len(words) > 1 and capitals <= 4 and not regex.search(r"\d", subject)
    return [words[0], words[-1]] if is_personal else []


def proper_names(text: str) -> list[str]:
    return [v.text for v, _ in list_values(text) if v.kind == "name" and not is_unspaced(v.text)]


class SubjectIndex:
    """Which of many subjects a text names. "Mara" may be Mara Voss, and "Mara Lund" is not."""

    def __init__(self, subjects: Iterable[str], others: Iterable[str] = ()) -> None:
        """A part that one of the `others` has too does not name a subject."""
        self._keys = {subject: plain(subject).squeezed for subject in subjects if subject}
        full_names = (other for other in set(others) - set(self._keys) if " " in other)
        taken = {word for other in full_names for word in words_of(other)}
        self._parts: dict[str, list[str]] = {}
        for subject in self._keys:
            for part in {plain(p).text for p in _parts(subject)} - taken:
                self._parts.setdefault(part, []).append(subject)

    def named_in(self, text: str) -> list[str]:
        letters = plain(text).squeezed
        whole = [
            s for s, key in self._keys.items() if key in letters and find_value(as_value(s), text)
        ]
        alone = []
        if not self._parts.keys().isdisjoint(words_of(text)):
            alone = [plain(v.text).text for v, _ in list_values(text) if v.text[0].isupper()]
        return list(dict.fromkeys([*whole, *(s for p in alone for s in self._parts.get(p, ()))]))


def invent(subject: str, number: int) -> str:
    """Of the same shape: as many words, and digits for digits."""
    draw = generator("invented subject", number)

    def like(match: regex.Match[str]) -> str:
        old = match[0]
        if old.isdigit():
            return str((int(old) + draw.integers(1, 10)) % 10)
        if is_unspaced(old):
            return str(draw.choice(list(_CHARACTERS)))
        word = str(draw.choice(_SYLLABLES)) + str(draw.choice(_ENDINGS))
        return word if old.islower() else word.capitalize()

    return regex.sub(r"\d|\p{Lo}|[\p{Lu}\p{Ll}\p{M}]+", like, subject)


def swap(text: str, subject: str, other: str) -> str:
    """A first name or a surname alone becomes the other's."""
    if not subject:
        return text
    ours, theirs = subject.lower().split(), other.split()

    def replacement(match: regex.Match[str]) -> str:
        said = match[0].lower()
        return theirs[ours.index(said)] if said in ours and len(ours) == len(theirs) else other

    return _mentions(subject).sub(replacement, text)


def mentions(subject: str, text: str) -> list[Range]:
    """Where the text has the subject, or a telling part of it."""
    return [match.span() for match in _mentions(subject).finditer(text)] if subject else []


def frame(text: str, subject: str) -> str:
    """What rows of one kind have in common."""
    return swap(text, subject, BLANK)


def is_proper(subject: str) -> bool:
    return subject[:1].isupper() or is_unspaced(subject)


def topic_of(text: str, subject: str) -> str:
    """A question's last few telling words, such as "account number"."""
    words = content_words(frame(text, subject))
    return ("" if is_unspaced(subject) else " ").join(words[-3:])


def _parts(subject: str) -> list[str]:
    return [] if series_of(subject) else telling_parts(Value("name", subject))


@lru_cache(maxsize=4096)
def _mentions(subject: str) -> regex.Pattern[str]:
    if is_unspaced(subject):
        return regex.compile(regex.escape(subject))
    parts = map(regex.escape, _parts(subject))
    return regex.compile(rf"(?<!\w)(?:{'|'.join([f'(?i:{regex.escape(subject)})', *parts])})(?!\w)")
