"""The spans that may be proposed for an anchor: runs of whole words around it."""

from collections.abc import Sequence

from unspan.core.tokens import Range, overlaps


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
