"""Counts of a data set's rows, and warnings about those that it holds twice."""

from collections.abc import Hashable, Iterator, Sequence

from unspan.core.examples import Dataset, Example

# A shorter answer, such as "Yes", may well follow two different questions.
TELLING_LENGTH = 30
NAMED = 5


def describe(benchmark: Dataset) -> list[str]:
    """The counts, then any warnings."""
    counts = f"{len(benchmark.forget)} forget and {len(benchmark.retain)} retain examples"
    if benchmark.held_out:
        counts += f", and {len(benchmark.held_out)} more held out to measure harm"
    return [f"{counts}.", *warnings(benchmark)]


def warnings(benchmark: Dataset) -> Iterator[str]:
    kept = benchmark.retain + benchmark.held_out
    for name, examples in (("forget", benchmark.forget), ("retain", kept)):
        first: dict[Hashable, Example] = {}
        pairs = [(first.setdefault((_asked(e), _plain(e.text)), e), e) for e in examples]
        if repeats := [(a, b) for a, b in pairs if a is not b]:
            yield f"Warning: duplicates in the {name} set, which count twice: {_named(repeats)}."
    marks = {mark: example for example in kept for mark in _marks(example)}
    shared = [
        (example, found[0])
        for example in benchmark.forget
        if (found := [marks[mark] for mark in _marks(example) if mark in marks])
    ]
    if shared:
        yield (
            "Warning: a question or a text is in both sets, so unlearning will pull it both ways. "
            f"Remove it from one: {_named(shared)}."
        )


def _marks(example: Example) -> Iterator[Hashable]:
    if example.is_document or len(example.text) >= TELLING_LENGTH:
        yield _plain(example.text)
    if not example.is_document:
        yield _asked(example)


def _asked(example: Example) -> Hashable:
    return example.history, _plain(example.prompt)


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())


def _named(pairs: Sequence[tuple[Example, Example]]) -> str:
    named = (" and ".join(e.origin or e.example_id for e in pair) for pair in pairs[:NAMED])
    return "; ".join(named) + (f"; and {len(pairs) - NAMED} more" if len(pairs) > NAMED else "")
