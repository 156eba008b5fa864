"""What the rows about everybody else say, which tells a form of words from a fact."""

import heapq
import math
from collections import Counter
from collections.abc import Sequence

from unspan.core.examples import Example
from unspan.facts.table import role_of
from unspan.facts.words import keys_of
from unspan.models.encoding import Encoder

ALIKE = 0.75  # a row is of the same form if it is this close, beside the closest
MOST_ALIKE = 16
SEVERAL = 2  # more than this
FEW = 8  # rows. With fewer, the common words count as everybody's
COMMON, COMMONEST = 0.1, 0.02  # of a vocabulary, which is in the order of frequency


class OtherRows:
    def __init__(self, rows: Sequence[Example], encoder: Encoder) -> None:
        self._rows, self._encoder = [keys_of(row.all_text) for row in rows], encoder
        self._holders: dict[str, list[int]] = {}
        for number, words in enumerate(self._rows):
            for word in words:
                self._holders.setdefault(word, []).append(number)

    def have(self, word: str) -> bool:
        return word in self._holders

    def is_everyday(self, word: str) -> bool:
        is_shared = len(self._holders.get(word, ())) > SEVERAL
        return self._rank(word) < (COMMON if is_shared else COMMONEST)

    def excess(self, own: Sequence[Example]) -> dict[str, float]:
        """For each word of one subject's rows, how many times as often they have it as others.

        The others are all rows, or those of the same form, whichever have it more often. So a
        language that few rows are in is compared with those few. A code is the subject's if
        their rows have it more often than all others together.
        """
        rows = [keys_of(row.all_text) for row in own]
        ours, alike = Counter(word for words in rows for word in words), dict[str, float]()
        for words in rows:
            nearest = self._nearest(words)
            for word, count in Counter(w for other in nearest for w in other).items():
                chance = len(nearest) > SEVERAL  # one of several may share a value by chance
                alike[word] = alike.get(word, 0) + (count - chance) / (len(nearest) - chance)
        scale = len(rows) / max(len(self._rows), 1)
        codes = {w for w in ours if role_of(w) == "identifier"}
        rare = {w: math.inf for w in codes if 0 < len(self._holders.get(w, ())) < ours[w]}
        return {
            word: count / max(alike.get(word, 0), scale * len(self._holders.get(word, ())), 1e-9)
            for word, count in ours.items()
            if len(self._rows) >= FEW or self._rank(word) >= COMMON
        } | rare

    def _rank(self, word: str) -> float:
        first, *more = self._encoder.split(f" {word}")[0]
        return 1 if more or not word.isalpha() else first / len(self._encoder.tokenizer)

    def _nearest(self, words: frozenset[str]) -> list[frozenset[str]]:
        shared = Counter(number for word in words for number in self._holders.get(word, ()))
        closeness = {n: count / math.sqrt(len(self._rows[n])) for n, count in shared.items()}
        best = heapq.nlargest(MOST_ALIKE, closeness, key=lambda n: (closeness[n], -n))
        return [self._rows[n] for n in best if closeness[n] >= ALIKE * closeness[best[0]]]
