"""Answers as a retrained model makes them up: those that the target gives about a stranger."""

from collections.abc import Sequence
from dataclasses import replace

from unspan.core.examples import Example
from unspan.core.seeds import generator
from unspan.facts.table import by_row
from unspan.facts.words import swap
from unspan.models.asking import Asker
from unspan.recipe import constants
from unspan.recipe.people import stranger
from unspan.recipe.questions import answered
from unspan.recipe.request import Request

TRIES = 3  # strangers for each row


def stand_ins(asker: Asker, request: Request, rows: Sequence[Example]) -> list[Example]:
    """The rows whose question has a name, each with such an answer, if that gives no fact."""
    draw, facts = generator("stand-ins", asker.seed), by_row(request.facts)
    asked: dict[str, tuple[Example, str, str]] = {}
    swapped = []
    for row in rows:
        own = facts[row.example_id]
        for name in [f.value for f in own if f.role == "name" and f.turn == len(row.history)][:1]:
            for _ in range(TRIES):
                other = stranger(name, draw)
                asked[other] = row, name, other
                swapped.append(replace(row, example_id=other, prompt=swap(row.prompt, name, other)))
    found: dict[str, Example] = {}
    for made, ended in answered(asker, swapped, constants.PROSE):
        row, name, other = asked[made.example_id]
        new = replace(row, text=swap(made.text, other, name))
        if ended and not request.leaks(new):
            found.setdefault(row.example_id, new)
    return list(found.values())
