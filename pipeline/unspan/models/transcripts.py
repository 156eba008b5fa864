"""Rows as tokens in which every turn is a target, the users' too."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from unspan.core.errors import UnspanError
from unspan.core.examples import ANSWER, Example, Place
from unspan.core.tokens import Range, Tokens, overlaps
from unspan.models.encoding import Encoder

TEMPLATE = -(10**6)  # stands for the turn of a token that the chat template adds


@dataclass(frozen=True)
class Transcript(Tokens):
    """A row, or one window of a document. All its tokens but the first are targets."""

    example_id: str
    places: tuple[Place, ...]  # of each target
    roles: tuple[str, ...]  # of each target's turn, or "" for the template

    @property
    def spoken(self) -> list[bool]:
        """For each target, whether the model says it."""
        return [role == "assistant" for role in self.roles]

    @property
    def after_template(self) -> NDArray[np.bool_]:
        """For each token but the last, whether the opening that all rows share is over."""
        said = [role not in ("", "system") for role in self.roles]
        return np.maximum.accumulate([self.places[0][0] == ANSWER, *said[:-1]])

    def within(self, places: Iterable[Place]) -> list[bool]:
        """For each target, whether it overlaps one of them."""
        by_turn: dict[int, list[Range]] = {}
        for turn, at in places:
            by_turn.setdefault(turn, []).append(at)
        return [any(overlaps(at, own) for own in by_turn.get(turn, ())) for turn, at in self.places]

    def until(self, count: int) -> "Transcript":
        """With that many targets."""
        ids, places, roles = self.ids[: count + 1], self.places[:count], self.roles[:count]
        return replace(self, ids=ids, places=places, roles=roles)


def transcribe(encoder: Encoder, rows: Sequence[Example]) -> list[Transcript]:
    found = []
    for row in rows:
        for text in encoder.encode_all([row]):
            asked = [] if row.is_document else [*_in_prompt(encoder, row)][1 : text.prompt_length]
            places = (*asked, *((ANSWER, at) for at in text.ranges))
            turns = row.turns
            roles = tuple("" if turn == TEMPLATE else turns[turn][0] for turn, _ in places)
            found.append(Transcript(text.ids, 1, row.example_id, places, roles))
    return found


def fitting(encoder: Encoder, row: Example) -> list[Transcript]:
    """For a made-up row, which is left out if the model cannot read it."""
    try:
        return transcribe(encoder, [row])
    except UnspanError:
        return []


def whole_chats(rows: Sequence[Example]) -> list[Example]:
    """A conversation is a row for each answer, and the last of those holds all the others."""
    starts = {row.history[:count] for row in rows for count in range(len(row.history) + 1)}
    return [row for row in rows if tuple(row.turns) not in starts]


def _in_prompt(encoder: Encoder, row: Example) -> Iterator[Place]:
    """From the end, since a template may open with a text of its own that repeats a turn's."""
    rendered = encoder.render_prompt(row.prompt, row.history, row.text)
    found, limit = [], len(rendered)
    for turn, (_, text) in reversed(list(enumerate(row.turns[:ANSWER]))):
        if (body := text.strip()) and (start := rendered.rfind(body, 0, limit)) >= 0:
            found.append((turn, (start, start + len(body)), start - text.index(body)))
            limit = start
    for start, end in encoder.tokenize(rendered)[1]:
        inside = (
            (turn, (max(start - shift, 0), end - shift))
            for turn, at, shift in found
            if overlaps(at, (start, end))
        )
        yield next(inside, (TEMPLATE, (0, 0)))
