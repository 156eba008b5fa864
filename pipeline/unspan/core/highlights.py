"""A text cut into the pieces that a mask selects and those that it leaves."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, groupby, pairwise

from unspan.core.errors import UnspanError
from unspan.core.examples import Example
from unspan.core.tokens import SELECTED_FROM, Range, TokenValues


@dataclass(frozen=True)
class Highlighted:
    example: Example
    pieces: list[tuple[str, float]]  # they join up to the text; each has its weight


def require_fit(examples: Sequence[Example], mask: Sequence[TokenValues]) -> None:
    # The last token's range ends where the text does.
    lengths = [(row.example_id, row.ranges[-1][1]) for row in mask]
    if lengths != [(example.example_id, len(example.text)) for example in examples]:
        raise UnspanError("The mask was made from other forget texts. Run `dvc repro`.")


def highlight(examples: Sequence[Example], mask: Sequence[TokenValues]) -> list[Highlighted]:
    require_fit(examples, mask)
    return [
        Highlighted(example, pieces(example.text, row))
        for example, row in zip(examples, mask, strict=True)
    ]


def pieces(text: str, mask: TokenValues) -> list[tuple[str, float]]:
    weights = [0.0] * len(text)
    for (start, end), weight in zip(mask.ranges, mask.values, strict=True):
        for index in range(start, end):
            weights[index] = max(weights[index], weight)
    # A token carries the space before it, which reads better outside the highlight.
    for index, character in enumerate(text):
        if character.isspace() and (index == 0 or weights[index - 1] == 0):
            weights[index] = 0.0
    runs = groupby(zip(text, weights, strict=True), key=lambda pair: pair[1])
    return [("".join(character for character, _ in run), weight) for weight, run in runs]


def binary(mask: TokenValues) -> TokenValues:
    return replace(mask, values=tuple(float(weight >= SELECTED_FROM) for weight in mask.values))


def selected_spans(text: str, mask: TokenValues) -> list[Range]:
    cut = pieces(text, binary(mask))
    edges = pairwise(accumulate((len(piece) for piece, _ in cut), initial=0))
    return [span for span, (_, weight) in zip(edges, cut, strict=True) if weight]


def coverage(mask: Sequence[TokenValues]) -> float:
    """The mean weight of a target token."""
    return sum(sum(row.values) for row in mask) / sum(len(row.values) for row in mask)
