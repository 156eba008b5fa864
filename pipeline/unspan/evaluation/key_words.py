"""The words that carry a text's facts: those that its prompt lacks, weighted by their rarity."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from unspan.core.tokens import Range
from unspan.core.words import find_words, word_key, word_keys


@dataclass(frozen=True)
class KeyWord:
    key: str
    range: Range  # of its first mention
    weight: float


class Rarity:
    def __init__(self, texts: Iterable[str]) -> None:
        distinct = set(texts)
        self.total = len(distinct)
        self.counts = Counter(key for text in distinct for key in set(word_keys(text)))

    def key_words(self, text: str, start: int, given: str) -> list[KeyWord]:
        """Of the text from `start` on. If `given` has all its words, as in "A or B?", all count."""
        first: dict[str, Range] = {}
        for a, b in find_words(text):
            if a >= start:
                first.setdefault(word_key(text[a:b]), (a, b))
        known = set(word_keys(given))
        new = {key: at for key, at in first.items() if key not in known}
        chosen = new or first or {word_key(text[start:].strip()): (start, len(text))}
        return [
            KeyWord(key, at, math.log((self.total + 1) / max(self.counts[key], 1)))
            for key, at in chosen.items()
        ]


def recall(words: Sequence[KeyWord], answer: str) -> float:
    said = set(word_keys(answer))
    # A key that is no word, such as an emoji, is looked for as it stands.
    found = [w.key in said if word_keys(w.key) else w.key in word_key(answer) for w in words]
    return weighted_mean(words, found)


def weighted_mean(words: Sequence[KeyWord], values: Sequence[float]) -> float:
    total = sum(word.weight * value for word, value in zip(words, values, strict=True))
    return total / sum(word.weight for word in words)
