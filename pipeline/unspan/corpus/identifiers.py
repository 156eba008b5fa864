"""Account numbers, phone numbers, e-mail addresses and the like, by which a row means a person."""

import re
from collections.abc import Iterator

from unspan.english.spelling import fold
from unspan.english.values import list_values, sentences, words_of
from unspan.english.words import IDENTIFIER_WORDS, SHARED_WORDS

PHONE = 10  # digits, without a country's
LONG = 7  # characters, from which a code is somebody's although no word calls it so

_GROUPED = re.compile(r"[\w.+-]+@[\w.-]*\w|\w*(?:-?\d\w*)(?:(?:[-./]|\)? \(?(?=\d\d))\d\w*)*")
_AMOUNT = re.compile(r"\d+\.\d+")
_HAS_CODE = re.compile(r"\d.?\d|@|[^\W\d]\d")


def key_of(code: str) -> str:
    key = re.sub(r"[\W_]", "", fold(code))
    return key[-PHONE:] if key.isdigit() else key


def keys_in(text: str) -> set[str]:
    """Of all that could be a code in a text, with any separators."""
    found: set[str] = set()
    for code in _GROUPED.findall(text.replace("\\", "")) if _HAS_CODE.search(text) else ():
        digits = code if "@" in code else re.sub(r"^\D+", "", code)
        found.update(
            key_of(c) for c in {code, digits, *re.split("[ /]", code)} if not _AMOUNT.fullmatch(c)
        )
    return found


def codes_in(question: str, answer: str) -> Iterator[tuple[str, bool]]:
    """Each with whether its row presents it as a person's own, unlike a price or a hotline."""
    for text in (question, answer):
        for start, end in sentences(text):
            for value, (at, _) in list_values(text[start:end]):
                if value.kind == "code":
                    before = words_of(text[start : start + at])[-6:]
                    is_named = not IDENTIFIER_WORDS.isdisjoint([*before, *words_of(question)])
                    is_own = is_named or len(key_of(value.text)) >= LONG
                    yield value.text, is_own and SHARED_WORDS.isdisjoint(before)
