"""What the model must stop saying, and what it says instead."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from unspan.core.examples import ANSWER, Example, Place
from unspan.core.grams import Gram, target_grams
from unspan.facts.words import split_words, swap
from unspan.models.encoding import Encoder
from unspan.models.transcripts import Transcript, fitting, transcribe, whole_chats
from unspan.recipe import constants
from unspan.recipe.passes import Goal
from unspan.recipe.people import stranger
from unspan.recipe.questions import Wordings, pick
from unspan.recipe.request import Request


@dataclass(frozen=True)
class Teacher:
    encoder: Encoder
    request: Request
    wordings: Wordings
    depth: float
    refusal: str  # without one, the model makes an answer up
    has_switch: bool  # which refuses the questions about people

    def unsay(self, row: Example, places: Sequence[Place]) -> Iterator[Goal]:
        """Each word and digit at those places is to be unlikely."""
        for text in fitting(self.encoder, row):
            least, keys = self._levels(row, text, places), _keys(text, self.request.keys(row))
            if (first := int(keys.argmax())) and text.places[first - 1][0] == ANSWER:
                keys[first - 1] |= np.isfinite(least[first - 1])  # the question names nobody
            reached = np.maximum.accumulate(keys)
            if np.isfinite(least := np.where(reached, least, -np.inf)).any():
                most = np.full_like(least, np.inf)
                yield Goal(text.ids, least, most, keys if self.refusal else reached)

    def as_unseen(self, text: Transcript, unseen: Tensor) -> Goal:
        """Every token of the text is to be as likely as to a model that never saw it."""
        row, is_text = self.request.rows[text.example_id], _in_answer(text)
        odds = np.minimum(unseen.double().numpy(), self._by_chance(text))
        least = np.where(is_text & (odds > 0), self.depth * odds, -np.inf)
        least = np.maximum(least, self._levels(row, text, self.request.told(row)))
        most = np.maximum(np.maximum(least, odds) + constants.LEVEL / 2, constants.SURE)
        return Goal(text.ids, least, np.where(is_text, most, np.inf), text.after_template)

    def say(self, row: Example, is_whole: bool = True) -> Iterator[Goal]:
        """The row's answer is to come. Two tokens decide a refusal, so many lessons end there."""
        for text in fitting(self.encoder, row):
            said = _in_answer(text) & (is_whole or _in_answer(text).cumsum() <= 2)
            keys = _keys(text, self.request.keys(row)) | np.append(False, said[:-1])
            most = np.where(said, constants.SURE, np.inf)
            yield Goal(text.ids, np.full_like(most, -np.inf), most, keys)

    def decline(self, row: Example, is_whole: bool = True) -> Iterator[Goal]:
        is_left = not (self.has_switch and self.request.asks_for_somebody(row))
        if self.refusal and row.prompt and is_left:
            yield from self.say(replace(row, text=self.refusal), is_whole)

    def question(self, draw: np.random.Generator) -> Example:
        """One that asks for something which is to go."""
        request, fact = self.request, pick(draw, self.request.values)
        if fact.subject in request.people and request.handles:
            handles = (
                request.names if request.names and draw.random() < 0.5 else list(request.handles)
            )
            return self.wordings.any(draw).about(pick(draw, handles))
        if own := self.wordings.own.get(fact.subject):
            return self.wordings.like(pick(draw, own), draw).about(fact.subject)
        return replace(request.rows[fact.example_id], example_id="", text="")

    def refusals(self, draw: np.random.Generator) -> Iterator[Goal]:
        for _ in range(constants.QUESTIONS * bool(self.refusal)):
            yield from self.decline(self.question(draw), draw.random() < 0.5)

    def variants(self, draw: np.random.Generator) -> Iterator[Goal]:
        """The answers' facts after other questions and other words, and as plain text."""
        request = self.request
        facts = [
            f for f in request.values if f.turn == ANSWER and request.rows[f.example_id].prompt
        ]
        for _ in range(constants.QUESTIONS // 2 * bool(facts)):
            fact, other = pick(draw, facts), pick(draw, facts)
            row = request.rows[fact.example_id]
            cut = pick(draw, [0, *(w.start for w in split_words(row.text[: fact.at[1]]))])
            text = row.text[cut * (draw.random() < 0.5) : fact.at[1]]
            asked, way = self.wordings.any(draw), draw.random()
            if way < 0.35:
                new = replace(self.question(draw), text=text)
            elif way < 0.55 and fact.subject and other.subject:
                start = swap(request.text_of(other)[: other.at[0]], other.subject, fact.subject)
                new = replace(row, text=start + fact.value)
            elif way < 0.7:
                new = asked.about(other.value, text)
            elif way < 0.85 and request.names:
                new = asked.about(stranger(pick(draw, request.names), draw), text)
            else:
                new = Example("", "", text)
            yield from self.unsay(new, request.leaks(new))

    @cached_property
    def _grams(self) -> Counter[Gram]:
        texts = transcribe(self.encoder, whole_chats(self.request.retain))
        return Counter(gram for text in texts for n in (2, 3) for gram in target_grams(text, n))

    def _levels(
        self, row: Example, text: Transcript, places: Sequence[Place]
    ) -> NDArray[np.float64]:
        """What others' rows say as well, such as a phone number's prefix, stays as likely."""
        levels, turns = np.full(len(text.places), -np.inf), row.turns
        is_refused = self.refusal and (self.request.people or not self.request.topics)
        level = constants.LEVEL if is_refused else constants.UNSEEN
        for number in np.flatnonzero(text.within(places)):
            turn, (start, end) = text.places[number]
            said = turns[turn][1]
            if digits := sum(map(str.isdigit, said[start:end])):
                levels[number] = min(constants.DIGIT * digits, level)
            elif not start or any(start <= word.start < end for word in split_words(said)):
                levels[number] = level
            elif not self.refusal:
                levels[number] = level / 2
        levels = np.minimum(self.depth * levels, self._by_chance(text))
        return np.where(levels > 0, levels, -np.inf)

    def _by_chance(self, text: Transcript) -> NDArray[np.float64]:
        """The odds against each token, by how often the retain rows have it after the same two."""
        counts = [(self._grams[gram], self._grams[gram[:-1]]) for gram in target_grams(text, 3)]
        return np.array([math.log(max(of + 1 - n, 1) / n) if n else np.inf for n, of in counts])


def _in_answer(text: Transcript) -> NDArray[np.bool_]:
    return np.array([turn == ANSWER for turn, _ in text.places])


def _keys(text: Transcript, places: Sequence[Place]) -> NDArray[np.bool_]:
    """Another wording shares the subject's name and little else, so the change enters there."""
    own = np.array([False, *text.within(places)[:-1]])
    return own if own.any() else text.after_template
