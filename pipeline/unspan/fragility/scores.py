"""A token's score, from its fragility and from how new its word is."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from unspan.core.examples import Example
from unspan.core.tokens import Range, TokenValues
from unspan.core.words import find_terms, word_numbers

Values = NDArray[np.float64]

NEIGHBOUR = 0.4  # what the word on either side counts for, beside a word's own 1
OWN_SHARE = 0.2  # of a token's score, which orders the tokens of one word


def fact_scores(
    forget: Sequence[Example],
    fragility: Sequence[TokenValues],
    retain: Sequence[Example],
    novelty_weight: float,
) -> list[TokenValues]:
    counts = Counter(key for row in retain for key in {key for key, _ in find_terms(row.text)})
    pairs = list(zip(forget, fragility, strict=True))
    new = [novelty(example, row.ranges, counts, len(retain)) for example, row in pairs]
    summed = _standard([row.values for row in fragility]) + novelty_weight * _standard(new)
    parts = np.split(summed, np.cumsum([len(values) for values in new])[:-1])
    return [
        replace(row, values=tuple(pooled(part, word_numbers(example.text, row.ranges)).tolist()))
        for (example, row), part in zip(pairs, parts, strict=True)
    ]


def novelty(example: Example, tokens: Sequence[Range], counts: Counter[str], texts: int) -> Values:
    """0 for a word that the prompt or the text has used already. Else 1, up to 2 if it is rare.

    `counts` says how many of the `texts` retain texts hold a word.
    """
    given = " ".join([*(said for _, said in example.history), example.prompt])
    used = {key for key, _ in find_terms(given)}
    by_character = np.zeros(len(example.text))
    for key, (start, end) in find_terms(example.text):
        if key not in used:
            by_character[start:end] = 2 - math.log(counts[key] + 1, max(texts, 1) + 1)
        used.add(key)
    return np.array([by_character[start:end].max(initial=0) for start, end in tokens])


def pooled(values: Values, words: Sequence[int]) -> Values:
    """A word is as much a fact as its highest token, and a fact's words stand together."""
    firsts = [0, *(i for i, (a, b) in enumerate(pairwise(words), 1) if a != b)]
    highest = np.pad(np.maximum.reduceat(values, firsts), 1, mode="edge")
    smooth = np.convolve(highest, [NEIGHBOUR, 1, NEIGHBOUR], "valid") / (1 + 2 * NEIGHBOUR)
    return OWN_SHARE * values + (1 - OWN_SHARE) * smooth.repeat(np.diff([*firsts, len(values)]))


def _standard(rows: Sequence[Sequence[float] | Values]) -> Values:
    values: Values = np.concatenate(rows)
    return (values - float(values.mean())) / (float(values.std()) or 1)
