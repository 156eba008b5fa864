"""Token-level values, apart from the tokenizer and the tensors that produce them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, groupby

import numpy as np
from numpy.typing import NDArray

from unspan.core.errors import UnspanError

# Half-open character offsets into an example's text.
Range = tuple[int, int]
# Labelled spans by example. One without a span is not in it.
Labels = Mapping[str, Sequence[Range]]
# Where a graded mask must be read as yes or no, this weight is a yes.
SELECTED_FROM = 0.5

# For each anchor's position, its sampled spans; None where a sample gave no span.
AnchorSpans = dict[int, list[Range | None]]
# Stands for a written span that is not in the text. It covers no token.
UNMATCHED: Range = (0, 0)

# (samples, 3): an anchor's position, and a span's start and end.
Samples = NDArray[np.int32]
NO_SPAN: Range = (-1, -1)


@dataclass(frozen=True)
class Tokens:
    """Token ids, of which all after the first `prompt_length` are targets."""

    ids: tuple[int, ...]
    prompt_length: int

    @property
    def targets(self) -> tuple[int, ...]:
        return self.ids[self.prompt_length :]


@dataclass(frozen=True)
class Encoded(Tokens):
    """An example's tokens, or one window of a document's, with each target's range in the text."""

    example_id: str
    ranges: tuple[Range, ...]
    first: int = 0  # the position of its first target among the example's

    @property
    def key(self) -> str:
        """What its random draws are seeded by."""
        return f"{self.example_id}@{self.first}" if self.first else self.example_id


@dataclass(frozen=True)
class TokenValues:
    """A score or a mask weight for each target token of one example."""

    example_id: str
    ranges: tuple[Range, ...]
    values: tuple[float, ...]


@dataclass(frozen=True)
class Votes:
    """What one example's mask was voted from."""

    example_id: str
    scores: tuple[float, ...]
    anchors: tuple[bool, ...]
    shares: tuple[float, ...]
    samples: int
    unmatched: int


@dataclass(frozen=True)
class Tokenization:
    """Fingerprints of what token positions mean."""

    tokenizer: str
    template: str


def overlaps(a: Range, b: Range) -> bool:
    return max(a[0], b[0]) < min(a[1], b[1])


def covered(tokens: Sequence[Range], spans: Iterable[Range]) -> list[bool]:
    """Whether each of a text's tokens overlaps any of the spans."""
    inside = [False] * tokens[-1][1]
    for start, end in spans:
        inside[start:end] = [True] * (end - start)
    before = [0, *accumulate(inside)]
    return [before[end] > before[start] for start, end in tokens]


def join_windows(
    windows: Sequence[Encoded], values: Iterable[Iterable[float]]
) -> list[TokenValues]:
    """From the values of each window to those of each example."""
    joined, listed = [], [list(part) for part in values]
    if list(map(len, listed)) != [len(window.ranges) for window in windows]:
        raise UnspanError("Give each text a list with one number for each target token.")
    pairs = zip(windows, listed, strict=True)
    for example_id, group in groupby(pairs, key=lambda pair: pair[0].example_id):
        rows = [row for window, part in group for row in zip(window.ranges, part, strict=True)]
        ranges, numbers = zip(*rows, strict=True)
        joined.append(TokenValues(example_id, ranges, tuple(map(float, numbers))))
    return joined


def split_windows(windows: Sequence[Encoded], rows: Iterable[TokenValues]) -> list[list[float]]:
    """From the values of each example to those of each window."""
    values = {row.example_id: row.values for row in rows}
    return [list(values[w.example_id][w.first : w.first + len(w.ranges)]) for w in windows]


def uniform_mask(windows: Sequence[Encoded], value: float) -> list[TokenValues]:
    return join_windows(windows, ([value] * len(window.ranges) for window in windows))


def span_mask(
    windows: Sequence[Encoded], spans: Mapping[str, Sequence[Range]]
) -> list[TokenValues]:
    """1 for each token that overlaps one of its example's spans."""
    return [
        replace(row, values=tuple(map(float, covered(row.ranges, spans.get(row.example_id, ())))))
        for row in uniform_mask(windows, 0)
    ]


def describe_mask(mask: Sequence[TokenValues]) -> str:
    weights = [weight for row in mask for weight in row.values]
    return f"Selected {sum(weight > 0 for weight in weights)} of {len(weights)} tokens."


def as_samples(spans: AnchorSpans) -> Samples:
    """As an array, since a large forget set has millions."""
    rows = [(anchor, *(span or NO_SPAN)) for anchor, drawn in spans.items() for span in drawn]
    return np.array(rows, dtype=np.int32).reshape(-1, 3)
