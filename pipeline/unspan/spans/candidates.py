"""The spans that may be proposed for an anchor: runs of whole words around it."""

from collections.abc import Sequence

import regex

from unspan.core.tokens import Range, overlaps

# In scripts written without spaces each character counts as a word. Elsewhere, apostrophes,
# hyphens and the like join letters or digits into one: O'Brien, Yun-Hwa, 05/11/1991.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_RUN = rf"(?:(?!{_UNSPACED})\w)+"
_WORD = regex.compile(rf"{_UNSPACED}\p{{M}}*|{_RUN}(?:['\u2019./@-]{_RUN})*")


def find_words(text: str) -> list[Range]:
    return [match.span() for match in _WORD.finditer(text)]


def words_of(token: Range, words: Sequence[Range]) -> tuple[int, int] | None:
    """The first and last word that a token touches. None for punctuation, space or end-of-text."""
    touched = [index for index, word in enumerate(words) if overlaps(token, word)]
    return (touched[0], touched[-1]) if touched else None


def candidates(words: Sequence[Range], first: int, last: int, reach: int) -> list[Range]:
    """Every span that holds words `first` to `last`, and at most `reach` more on either side."""
    return [
        (start, end)
        for start, _ in words[max(first - reach, 0) : first + 1]
        for _, end in words[last : last + reach + 1]
    ]
