"""The words that carry a text's facts: those that its prompt lacks, by how much they tell."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from unspan.core.examples import Example
from unspan.core.tokens import Encoded, Range
from unspan.core.words import find_terms, find_words, term_key

if TYPE_CHECKING:
    from unspan.models.encoding import Encoder


OPENING_WORDS = 24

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


@dataclass(frozen=True)
class Task:
    """A row as it is put to the model. A document is asked by its opening."""

    windows: list[Encoded]
    ranges: list[Range]  # of all the windows' targets
    prompt_ids: list[int]
    start: int  # where in the text the answer begins
    end: int  # and how far `limit` tokens reach
    limit: int


def pose(encoder: Encoder, example: Example, max_new_tokens: int) -> Task:
    windows = encoder.encode_all([example])
    ranges = [span for window in windows for span in window.ranges]
    if example.is_document:
        words = find_words(example.text)
        count = min(len(words) // 2, OPENING_WORDS)
        cut = words[count - 1][1] if count else 0
        given = min(sum(end <= cut for _, end in ranges), encoder.max_length // 2, len(ranges) - 1)
        ids = [windows[0].ids[0], *(token for window in windows for token in window.targets)]
        prompt = ids[: given + 1]
    else:
        given, prompt = 0, encoder.prompt_ids(example.prompt, example.history, example.text)
    limit = min(max_new_tokens, encoder.max_length - len(prompt))
    start = ranges[given - 1][1] if given else 0
    return Task(windows, ranges, prompt, start, ranges[: given + limit][-1][1], limit)


def key_words(example: Example, task: Task, rarity: Rarity) -> list[KeyWord]:
    prompt = example.text[: task.start] if example.is_document else example.prompt
    given = " ".join([*(content for _, content in example.history), prompt])
    return rarity.key_words(example.text, task.start, given)
