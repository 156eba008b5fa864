"""Runs of consecutive tokens. One at the start of a text is shorter than the rest."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from unspan.core.tokens import Tokens

Gram = tuple[int, ...]


def every_gram(text: Tokens, size: int) -> Iterator[Gram]:
    """The one that ends in each token, those of the prompt too."""
    return (text.ids[max(end - size, 0) : end] for end in range(1, len(text.ids) + 1))


def target_grams(text: Tokens, size: int) -> Iterator[Gram]:
    return islice(every_gram(text, size), text.prompt_length, None)


def grams(texts: Sequence[Tokens], size: int) -> set[Gram]:
    """Those that end in a target."""
    return {gram for text in texts for gram in target_grams(text, size)}


def new_grams(texts: Sequence[Tokens], known: set[Gram], size: int) -> NDArray[np.bool_]:
    """For each target, whether the run that it ends is neither known nor earlier in its text."""
    flags = []
    for text in texts:
        earlier: set[Gram] = set()
        for place, gram in enumerate(every_gram(text, size)):
            if place >= text.prompt_length:
                flags.append(gram not in known and gram not in earlier)
            earlier.add(gram)
    return np.array(flags, dtype=bool)
