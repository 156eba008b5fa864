"""Questions about people whom the model does not know.

A model that refused only the erased people would tell anyone who had asked to be erased.
"""

from collections.abc import Iterator, Sequence
from itertools import cycle, islice

from unspan.facts.cues import Cue
from unspan.facts.subjects import invent, is_proper, swap
from unspan.recipe.request import Request

STRANGERS = 32  # in a round


def stranger_cues(request: Request, written: Sequence[str], number: int) -> Iterator[Cue]:
    """New ones for each round. Every other has a name that the model has `written`."""
    about = {row: request.finder.subjects.of(row) for row in request.rows.values() if row.prompt}
    rows = [row for row, subject in about.items() if is_proper(subject)]
    first = number * STRANGERS
    for place, row in islice(enumerate(cycle(rows)), first, first + STRANGERS):
        other = invent(about[row], 1000 + place)
        if written and (place + place // len(rows)) % 2:
            other = written[place // 2 % len(written)]
        yield Cue(swap(row.prompt, about[row], other), history=row.history, subject=other, limit=16)
