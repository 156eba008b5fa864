"""Words, in any script."""

import unicodedata
from bisect import bisect_right
from collections.abc import Sequence

import regex

from unspan.core.tokens import Range, overlaps

# In scripts written without spaces each character counts as a word. Elsewhere, apostrophes,
# hyphens and the like join letters or digits into one: O'Brien, Yun-Hwa, 05/11/1991.
UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_RUN = rf"(?:(?!{UNSPACED})\w)+"
_WORD = regex.compile(rf"{UNSPACED}\p{{M}}*|{_RUN}(?:['\u2019./@-]{_RUN})*")
# Finer, for comparing two texts: only digits join, and Korean goes by syllables, to which it
# attaches its particles.
_SINGLE = rf"(?:{UNSPACED}|\p{{Hangul}})"
_TERM = regex.compile(rf"{_SINGLE}\p{{M}}*|\d+(?:[,./-]\d+)*|(?:(?!{_SINGLE})[\p{{L}}\p{{M}}])+")


def find_words(text: str) -> list[Range]:
    return [match.span() for match in _WORD.finditer(text)]


def word_numbers(text: str, tokens: Sequence[Range]) -> list[int]:
    """For each token, the first word that it overlaps. Any other gets a negative one of its own."""
    words = find_words(text)
    ends = [end for _, end in words]
    nexts = (bisect_right(ends, start) for start, _ in tokens)
    return [
        word if word < len(words) and overlaps(words[word], token) else -1 - place
        for place, (token, word) in enumerate(zip(tokens, nexts, strict=True))
    ]


def find_terms(text: str) -> list[tuple[str, Range]]:
    """Each with a key that is equal for spellings which a reader takes for one."""
    return [(term_key(match[0]), match.span()) for match in _TERM.finditer(text)]


def term_key(term: str) -> str:
    return regex.sub(r"(?<=\d)[,./-](?=\d)", "", unicodedata.normalize("NFKC", term).casefold())
