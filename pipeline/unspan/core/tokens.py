"""Token-level values, apart from the tokenizer and the tensors that produce them."""

from dataclasses import dataclass

# Half-open character offsets into an example's text.
Range = tuple[int, int]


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
    """An example's tokens, with each target token's range in the text."""

    example_id: str
    ranges: tuple[Range, ...]


@dataclass(frozen=True)
class TokenValues:
    """A score or a mask weight for each target token of one example."""

    example_id: str
    ranges: tuple[Range, ...]
    values: tuple[float, ...]


# For each anchor's position, its sampled spans; None where a sample gave no span.
AnchorSpans = dict[int, list[Range | None]]


@dataclass(frozen=True)
class Tokenization:
    """Fingerprints of what token positions mean."""

    tokenizer: str
    template: str


def overlaps(a: Range, b: Range) -> bool:
    return max(a[0], b[0]) < min(a[1], b[1])
