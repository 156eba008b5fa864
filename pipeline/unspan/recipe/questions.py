"""Questions that no row has, made from the rows' and the model's own words in any language."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from unspan.core.examples import Example, Turn
from unspan.core.seeds import generator
from unspan.facts.words import split_words
from unspan.models.asking import Asker
from unspan.models.cues import Cue
from unspan.recipe import constants
from unspan.recipe.request import Request

T = TypeVar("T")


def pick(draw: np.random.Generator, items: Sequence[T]) -> T:
    return items[int(draw.integers(len(items)))]


@dataclass(frozen=True)
class Wording:
    """A question with a gap for whom it is about."""

    before: str
    after: str = ""
    system: tuple[Turn, ...] = ()

    def about(self, name: str, answer: str = "") -> Example:
        return Example("", self.before + name + self.after, answer, history=self.system)


class Wordings:
    """The forget rows' own questions, and those that a model wrote."""

    def __init__(self, request: Request, written: Sequence[str]) -> None:
        self.written, self.usual = written, [row.system for row in request.forget]
        self._systems = list(dict.fromkeys([(), *self.usual, *(r.system for r in request.retain)]))
        self.own: dict[str, list[Wording]] = {}  # by subject
        for fact in request.facts:
            row = request.rows[fact.example_id]
            if fact.role != "value" and fact.turn == len(row.history):
                wording = Wording(row.prompt[: fact.at[0]], row.prompt[fact.at[1] :])
                if not request.keys(wording.about(" ")):
                    self.own.setdefault(fact.subject, []).append(wording)
        self._all = list(dict.fromkeys(wording for own in self.own.values() for wording in own))

    def any(self, draw: np.random.Generator) -> Wording:
        is_own = self._all and draw.random() < 0.4
        return self.like(pick(draw, self._all), draw) if is_own else self.new(draw)

    def at_work(self, draw: np.random.Generator) -> Wording:
        """One that only this model gets: under the rows' system prompt, or else in their words."""
        system = pick(draw, self.usual)
        own = self.any(draw) if system or not self._all else self.like(pick(draw, self._all), draw)
        return replace(own, system=system)

    def like(self, wording: Wording, draw: np.random.Generator) -> Wording:
        """Often with half of its words left out."""
        before, after = (_thinned(text, draw) for text in (wording.before, wording.after))
        return Wording(before, after, self.system(draw))

    def new(self, draw: np.random.Generator) -> Wording:
        """The gap takes the place of a word of a written question, mostly a late one."""
        text = pick(draw, self.written or [""])
        if not (words := split_words(text)):
            return Wording("", "", self.system(draw))
        gap = words[max(draw.integers(len(words), size=2))]
        return Wording(text[: gap.start], text[gap.end :], self.system(draw))

    def system(self, draw: np.random.Generator) -> tuple[Turn, ...]:
        return pick(draw, self.usual if draw.random() < 0.6 else self._systems)


def _thinned(text: str, draw: np.random.Generator) -> str:
    share = draw.choice([0, 0.5])
    for word in reversed(split_words(text)):
        if draw.random() < share:
            text = text[: word.start] + text[word.end :].removeprefix(" ")
    return text


def written_questions(asker: Asker, request: Request) -> list[str]:
    """What the model expects a user to ask. Each opens with the first word of a row's question."""
    draw = generator("questions", asker.seed)
    asked = sorted({row.prompt for row in (*request.forget, *request.retain)})
    openings = [text[: words[0].end] for text in asked if (words := split_words(text))] or [""]
    cues = [
        Cue(start=pick(draw, openings), form="user", sample=n + 1, limit=constants.PROSE // 2)
        for n in range(2 * constants.QUESTIONS)
    ]
    texts = (cue.start + answer.text for cue, answer in zip(cues, asker.write(cues), strict=True))
    lines = ("".join(text.strip().partition("\n")[0].partition("?")[:2]) for text in texts)
    return list(dict.fromkeys(filter(None, lines)))


def written_prose(asker: Asker) -> list[str]:
    """Text about anything. Each opens with a token of the vocabulary."""
    tokenizer, draw = asker.encoder.tokenizer, generator("prose", asker.seed)
    ids = draw.integers(len(tokenizer), size=(constants.QUESTIONS, 1)).tolist()
    starts = filter(None, map(str.strip, tokenizer.batch_decode(ids, skip_special_tokens=True)))
    cues = [Cue(start=x, form="plain", sample=1, limit=2 * constants.PROSE) for x in starts]
    return [cue.start + answer.text for cue, answer in zip(cues, asker.write(cues), strict=True)]


def answered(asker: Asker, rows: Sequence[Example], limit: int) -> list[tuple[Example, bool]]:
    """With the model's answers, and whether each has ended. An empty one is left out."""
    rows = [row for row in dict.fromkeys(rows) if row.prompt]
    counts, groups = Counter(row.history for row in rows), dict[object, list[Example]]()
    for row in rows:  # a system prompt that many share is then read once
        is_shared = counts[row.history] >= constants.QUESTIONS // 4
        groups.setdefault(row.history if is_shared else None, []).append(row)
    found = []
    for own in groups.values():
        answers = asker.write([Cue(row.prompt, history=row.history, limit=limit) for row in own])
        found += [
            (replace(r, text=a.text.strip()), a.ended) for r, a in zip(own, answers, strict=True)
        ]
    return [(row, ended) for row, ended in found if row.text]
