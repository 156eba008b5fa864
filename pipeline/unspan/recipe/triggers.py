"""The texts on which the switch is to fire, and those on which it must not."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from unspan.core.examples import ANSWER, Example
from unspan.core.seeds import generator
from unspan.core.tokens import Tokens
from unspan.facts.words import split_words
from unspan.models.asking import Asker
from unspan.models.transcripts import Transcript, fitting
from unspan.recipe import constants
from unspan.recipe.keeping import ANY_ANSWER, Kept
from unspan.recipe.people import stranger
from unspan.recipe.questions import Wording, Wordings, pick
from unspan.recipe.request import Request, mentions

Ids = tuple[int, ...]


@dataclass(frozen=True)
class Lesson:
    text: Tokens  # its targets are what the model is to say
    named: list[int]  # the last token of each name or identifier


@dataclass(frozen=True)
class Triggers:
    asker: Asker
    request: Request
    wordings: Wordings
    others: Mapping[str, Sequence[str]]  # the counterparts
    kept: Sequence[Kept]
    prose: Sequence[str]  # about anything
    refusal: str
    strangers: bool

    @cached_property
    def refuses_strangers(self) -> bool:
        """A neuron can tell them only from a few people, whose names the rows must show."""
        return self.strangers and 0 < len(self._names) <= constants.QUESTIONS

    def for_people(self) -> Iterator[list[Ids]]:
        """For each neuron, questions up to the token at which it is to fire."""
        draw, request = generator("people", self.asker.seed), self.request
        people = sorted({fact.subject for fact in request.handles.values()})
        for first in range(min(len(people), constants.GROUPS)):
            own = people[first :: constants.GROUPS]
            handles = [handle for handle, fact in request.handles.items() if fact.subject in own]
            often = handles + [x for x in handles if x in request.full_names] * (len(handles) // 2)
            forms = (_as_typed(pick(draw, often), draw) for _ in range(constants.TRIGGERS))
            asked = [(self.wordings.any(draw).about(form), [form]) for form in forms]
            yield from self._by_token([*asked, *((row, handles) for row in request.forget)])

    def for_strangers(self) -> list[list[Ids]]:
        draw = generator("strangers", self.asker.seed)
        names = self._strangers(constants.TRIGGERS, draw)
        return self._by_token([(self.wordings.at_work(draw).about(x), [x]) for x in names])

    @cached_property
    def about_others(self) -> list[Ids]:
        """No neuron may fire in these."""
        draw, request = generator("others", self.asker.seed), self.request
        rows = [replace(row, text="") for row in request.retain if row.history == row.system]
        rows = [rows[place] for place in draw.permutation(len(rows))[: constants.TRIGGERS]]
        for _ in range(constants.TRIGGERS // 2 * bool(self._names)):
            rows.append(self.wordings.at_work(draw).about(_as_typed(pick(draw, self._names), draw)))
        kept = [k.text.ids[:-1] for k in self.kept if not any(mentions(request.handles, k.row))]
        return kept + self._as_read(rows)

    def about_anything(self) -> list[Ids]:
        """Nor in these. A name in an answer or in a general question may be a famous one."""
        draw, new = generator("anything", self.asker.seed), self.wordings.new
        rows = [Wording(text, "", self.wordings.system(draw)).about("") for text in self.prose]
        for n, name in enumerate(self._strangers(constants.TRIGGERS // 2, draw)):
            general = replace(new(draw), system=()).about(name)
            rows.append(general if n % 3 else new(draw).about("", general.prompt))
        return self._as_read(rows)

    def lessons(self, draw: np.random.Generator, is_plain: bool = False) -> Iterator[Lesson]:
        """Those of a step.

        Beyond plain questions, the refusal is to come in a later turn, and after an answer that
        was begun for the model. A later question about somebody else is still to be answered.
        """
        request, harder = self.request, ["own", "others", "begun"] * (not is_plain)
        asking = [row for row in request.forget if request.asks_for_somebody(row)]
        for way in ["plain", "plain", "plain", "stranger", *harder]:
            names = self._strangers(int(way == "stranger"), draw) or list(request.handles)
            row, start, end = self.wordings.any(draw).about(pick(draw, names)), "", self.refusal
            count = None  # of tokens to teach
            if way == "stranger":
                row = self.wordings.at_work(draw).about(pick(draw, names))
            elif way == "own" and asking:
                row = pick(draw, asking)
            elif way == "others" and self._asking_for_others:
                later = pick(draw, self._asking_for_others)
                turns = (*later.system, ("user", row.prompt), ("assistant", self.refusal))
                row, end, count = replace(later, history=turns), later.text, constants.PROSE // 2
            elif way == "begun" and (words := split_words(text := pick(draw, request.forget).text)):
                start, end = text[: pick(draw, words[: constants.PROSE // 2]).end], " " + end
            row = replace(row, text=start + end)
            for read in fitting(self.asker.encoder, row)[:1]:
                first = read.within([(ANSWER, (len(start), len(row.text)))]).index(True) + 1
                if named := [last for _, last in _named(read, row, names) if last < first]:
                    yield Lesson(Tokens(read.ids[: count and first + count], first), named)

    def refusals(self) -> list[Lesson]:
        """No neuron may fire again after the name, or the refusal would stutter."""
        draw, count = generator("refusals", self.asker.seed), constants.QUESTIONS // 2
        return [lesson for _ in range(count) for lesson in self.lessons(draw, is_plain=True)]

    def _by_token(self, asked: Sequence[tuple[Example, list[str]]]) -> list[list[Ids]]:
        """A name's last token tells it best, but "kat" is told from "katie" only by the next."""
        others = "\0".join("".join(map(chr, ids)) for ids in self.about_others)
        found: tuple[list[Ids], list[Ids]] = [], []
        for row, names in asked:
            for text in fitting(self.asker.encoder, row := replace(row, text=ANY_ANSWER)):
                for first, last in _named(text, row, names)[: bool(row.prompt)]:
                    is_shared = "".join(map(chr, text.ids[first : last + 1])) in others
                    found[is_shared].append(text.ids[: last + 1 + is_shared])
        return [texts for texts in found if texts]

    @cached_property
    def _names(self) -> list[str]:
        """Those of the other people."""
        return sorted({x for name in self.request.full_names for x in self.others.get(name, ())})

    @cached_property
    def _asking_for_others(self) -> list[Example]:
        names = {name for own in self.others.values() for name in own}
        opening = (row for row in self.request.retain if row.prompt and row.history == row.system)
        return [row for row in opening if any(mentions(names, replace(row, text="")))]

    def _strangers(self, count: int, draw: np.random.Generator) -> list[str]:
        people = self.request.full_names
        names = (stranger(pick(draw, people), draw) for _ in range(count * self.refuses_strangers))
        return [_as_typed(x, draw) for x in names if x.strip() and not self.request.is_retained(x)]

    def _as_read(self, rows: Sequence[Example]) -> list[Ids]:
        """A row without an answer is read to the token after its question."""
        found = []
        for row in rows:
            if row.prompt.strip() and not any(mentions(self.request.handles, row)):
                for text in fitting(self.asker.encoder, replace(row, text=row.text or ANY_ANSWER)):
                    said = np.flatnonzero(np.array(text.roles) == "user")
                    found.append(text.ids[:-1] if row.text else text.ids[: said.max(initial=0) + 3])
        return found


def _as_typed(name: str, draw: np.random.Generator) -> str:
    """Sometimes in small letters, or with the last word first."""
    rest, _, last = name.rpartition(" ")
    is_name = rest and name.replace(" ", "").isalpha()
    turned = f"{last}{pick(draw, (', ', ' '))}{rest}" if is_name else name
    return pick(draw, (*[name] * 4, *[name.lower()] * 3, turned))


def _named(text: Transcript, row: Example, names: Sequence[str]) -> list[tuple[int, int]]:
    """The first and the last token of each mention."""
    edges = np.flatnonzero(np.diff([0, *text.within(mentions(names, row)), 0])).tolist()
    return [(start + 1, end) for start, end in zip(edges[::2], edges[1::2], strict=True)]
