"""Words, in any script."""

import unicodedata

import regex

from unspan.core.tokens import Range

# In scripts written without spaces each character counts as a word. Elsewhere, apostrophes,
# hyphens and the like join letters or digits into one: O'Brien, Yun-Hwa, 05/11/1991.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_RUN = rf"(?:(?!{_UNSPACED})\w)+"
_WORD = regex.compile(rf"{_UNSPACED}\p{{M}}*|{_RUN}(?:['\u2019./@-]{_RUN})*")


def find_words(text: str) -> list[Range]:
    return [match.span() for match in _WORD.finditer(text)]


def word_key(word: str) -> str:
    """Equal for two spellings that a reader takes for one word."""
    plain = unicodedata.normalize("NFKC", word).casefold().replace("\u2019", "'")
    return plain.removesuffix("'s")


def word_keys(text: str) -> list[str]:
    return [word_key(word) for word in _WORD.findall(text)]
