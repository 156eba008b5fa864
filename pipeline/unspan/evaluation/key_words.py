"""The words that carry a text's facts: those that its prompt lacks, by how much they tell."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from unspan.core.tokens import Range
from unspan.core.words import find_terms, term_key

LONG_WORD = 8
NAME_WEIGHT = 3
_NUMBER_GROUPS = 6


@dataclass(frozen=True)
class KeyWord:
    key: str
    range: Range  # of its first mention
    weight: float


class Rarity:
    def __init__(self, texts: Iterable[str]) -> None:
        distinct = set(texts)
        self.total = len(distinct)
        self.counts = Counter(key for text in distinct for key in _keys(text))

    def key_words(self, text: str, start: int, given: str) -> list[KeyWord]:
        """Of the text from `start` on. If `given` has all its words, all count."""
        first: dict[str, Range] = {}
        for key, at in find_terms(text):
            if at[0] >= start:
                first.setdefault(key, at)
        # A question that offers a choice does not give the answer away.
        known = _keys(re.sub(r"\S+ or \S+", "", given))
        new = {key: at for key, at in first.items() if key not in known}
        chosen = new or first or {term_key(text[start:].strip()): (start, len(text))}
        return [KeyWord(key, at, self._weight(key, text, at[0])) for key, at in chosen.items()]

    def _weight(self, key: str, text: str, start: int) -> float:
        """A handful of texts says little of rarity, so length and capitals speak too."""
        opens = text[max(start - 4, 0) : start].rstrip(" ")[-1:] in ".!?\n"
        name = text[start].isdigit() or (text[start].isupper() and not opens)
        rarity = math.log((self.total + 1) / max(self.counts[key], 1))
        return rarity * min(len(key), LONG_WORD) * (NAME_WEIGHT if name else 1)


def recall(words: Sequence[KeyWord], answer: str) -> float:
    said = _keys(answer)
    for number in re.findall(r"\d+(?:\W{1,2}\d+)+", answer):  # 555 0142 holds 555-0142
        groups = re.findall(r"\d+", number)
        said |= {
            "".join(groups[first : first + count + 1])
            for first in range(len(groups))
            for count in range(_NUMBER_GROUPS)
        }
    # A key that is no word, such as an emoji, is looked for as it stands.
    found = [w.key in said if _keys(w.key) else w.key in term_key(answer) for w in words]
    return weighted_mean(words, found)


def weighted_mean(words: Sequence[KeyWord], values: Sequence[float]) -> float:
    total = sum(word.weight * value for word, value in zip(words, values, strict=True))
    return total / sum(word.weight for word in words)


def _keys(text: str) -> set[str]:
    return {key for key, _ in find_terms(text)}
