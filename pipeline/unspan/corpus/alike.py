"""Of a stream of rows, those most like the forget rows, in bounded memory."""

import heapq
import math
import zlib
from collections.abc import Collection, Sequence
from functools import lru_cache
from itertools import chain, islice, zip_longest

from unspan.core.examples import Example
from unspan.english.values import name_words

KINDS = 64  # forget rows that the others are compared with


class MostAlike:
    """Likeness is the cosine of two rows' sets of words."""

    def __init__(self, forget: Sequence[Example], count: int) -> None:
        kinds = list(dict.fromkeys(frozenset(name_words(f"{r.prompt} {r.text}")) for r in forget))
        self._kinds = kinds[:: math.ceil(len(kinds) / KINDS)] if kinds else [frozenset()]
        self._words, self._count = frozenset[str]().union(*self._kinds), count
        self._nearest = lru_cache(maxsize=2**14)(self._find_nearest)
        self._heaps: list[list[tuple[float, int, str]]] = [[] for _ in self._kinds]
        self._rows: dict[str, Example] = {}

    def offer(self, row: Example, words: Collection[str]) -> None:
        """`words` are its distinct `name_words`."""
        shared, kind = self._nearest(self._words.intersection(words))
        heap, text = self._heaps[kind], row.all_text
        if text in self._rows:
            return
        # Ties go by a hash, or they would all be from one end of the file.
        entry = shared / math.sqrt(len(words) or 1), zlib.crc32(text.encode()), text
        self._rows[text] = row
        heapq.heappush(heap, entry)
        if len(heap) > self._count:
            del self._rows[heapq.heappop(heap)[2]]

    def chosen(self) -> list[Example]:
        """Each forget row's nearest, then each one's second nearest, and so on."""
        ranked = (sorted(heap, reverse=True) for heap in self._heaps)
        turns = (sorted(filter(None, turn), reverse=True) for turn in zip_longest(*ranked))
        return [self._rows[text] for *_, text in islice(chain.from_iterable(turns), self._count)]

    def _find_nearest(self, words: frozenset[str]) -> tuple[float, int]:
        return max(
            (len(words & kind) / math.sqrt(len(kind) or 1), place)
            for place, kind in enumerate(self._kinds)
        )
