"""The paper's sampler: the model writes a span, which is then looked up in the text."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from unspan.core.tokens import UNMATCHED, Range
from unspan.core.words import find_words
from unspan.models.forward import draw_tokens
from unspan.models.generation import decode
from unspan.spans import prompt
from unspan.spans.candidates import words_of
from unspan.spans.primed import Primed


class Writer(Primed):
    def sample(
        self, text: str, anchors: Sequence[Range], rngs: Sequence[np.random.Generator]
    ) -> list[list[Range | None]]:
        """An anchor that is in no word gets no span."""
        words = find_words(text)
        asked = {i: key for i, anchor in enumerate(anchors) if (key := words_of(anchor, words))}
        spans: list[list[Range | None]] = [[None] * self.k for _ in anchors]
        if asked:
            entries = [
                prompt.entry(text, words, *key, self.settings.words) for key in asked.values()
            ]
            draws = [rngs[i].random((self.k, self.settings.max_new_tokens)) for i in asked]
            lines = iter(self.write(entries, np.concatenate(draws)))
            for i in asked:
                spans[i] = [match(next(lines), text, anchors[i]) for _ in range(self.k)]
        return spans

    def write(self, entries: list[str], uniform: NDArray[np.float64]) -> list[str]:
        """K lines for each entry, each decided by its row of `uniform`, (lines, steps)."""
        limit, asked = self.settings.max_new_tokens, self.encoder.raw_ids(entries)
        self.require_room(max(map(len, asked)) + limit)
        prompts = [ids for entry in asked for ids in [self.shots + entry] * self.k]

        def pick(logits: Tensor, rows: list[int], step: int) -> Tensor:
            return draw_tokens(logits.double() / self.settings.temperature, uniform[rows, step])

        stop_ids = self.encoder.stop_ids | self.encoder.line_end_ids
        written = dict(decode(self.model, prompts, [limit] * len(prompts), stop_ids, pick))
        return [self.encoder.decode(written[row], until="\n") for row in range(len(prompts))]


def match(written: str, text: str, anchor: Range) -> Range | None:
    """The occurrence nearest the anchor, whatever its case, spacing and outer punctuation."""
    if written.strip() == prompt.NO_SPAN:
        return None
    words = find_words(written)
    if not words:
        return UNMATCHED
    pattern = r"\s+".join(map(re.escape, written[words[0][0] : words[-1][1]].split()))
    # As a lookahead, so that occurrences which overlap are all found.
    found = [hit.span(1) for hit in re.finditer(f"(?=({pattern}))", text, re.IGNORECASE)]
    # Not inside a longer word: "an" is not in "Kazakhstan".
    whole = [span for span in found if not any(_splits_a_word(text, edge) for edge in span)]
    return min(whole, key=lambda s: max(s[0], anchor[0]) - min(s[1], anchor[1]), default=UNMATCHED)


def _splits_a_word(text: str, edge: int) -> bool:
    return edge > 0 and find_words(text[edge - 1 : edge + 1]) == [(0, 2)]
