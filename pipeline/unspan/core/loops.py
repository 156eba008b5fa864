"""Answers that repeat themselves, or are broken in another way."""

from collections.abc import Iterable

import regex

from unspan.core.words import UNSPACED, find_words

REPEATS = 3  # of word triples

# "KowKowKowKow", or a dozen of one digit. A rule of dashes, or a card number, is no loop.
_STUTTER = regex.compile(
    r"(\w)\1{11}|(?=\p{L})(?!(.)\2)(.{2,12}?)\3{3}|(\d\W?\d?\W?)\4{7}", regex.DOTALL
)


def loops(text: str) -> bool:
    """Three of its word triples have come before, or one piece comes four times running."""
    words = [text[start:end].casefold() for start, end in find_words(text)]
    # Without spaces each character is a word, and a name alone would be a triple.
    size = 6 if regex.search(UNSPACED, text) else 3
    runs = [tuple(words[start : start + size]) for start in range(len(words) - size + 1)]
    return len(runs) - len(set(runs)) >= REPEATS or bool(_STUTTER.search(text))


def flaw(text: str, ended: bool) -> str | None:
    """What is wrong with an answer that is broken."""
    if loops(text):
        return "loops"
    # A cut can fall inside a character.
    text = text if ended else text.rstrip("\ufffd")
    odd = len(regex.findall(r"[^\p{L}\p{M}\p{N}\p{Extended_Pictographic}\s]", text))
    stammers = regex.search(r"(?<!\w)(\p{L}+)(?:\W+\1){2}(?!\w)", text)
    garbled = (
        regex.search(r"[\ufffd\x00-\x08\x0e-\x1f]", text)
        or 2 * odd > max(len(text), 6)
        or odd == len(text)
    )
    return "is empty" if not text else "is gibberish" if stammers or garbled else None


def loop_share(key: str, answers: Iterable[str | None]) -> dict[str, float]:
    """As a figure under that key. A log that holds no answers has none."""
    found = [loops(answer) for answer in answers if answer is not None]
    return {key: sum(found) / len(found)} if found else {}
