"""From an answer that gives a fact away to bounds on the odds of tokens.

All odds here are the log-odds against a token, ln((1 − p) / p). Unlike the loss, they keep their
gradient where a token is memorised.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import astuple, dataclass, replace

import numpy as np
import regex
from numpy.typing import NDArray

from unspan.core.tokens import Range, Tokens, overlaps
from unspan.facts.asking import Asker, Claim
from unspan.facts.cues import Cue
from unspan.facts.finder import BRIEF
from unspan.models.encoding import shared_length
from unspan.models.forward import label_odds, per_token
from unspan.recipe.recited import Unseen, as_unseen
from unspan.recipe.request import Slip
from unspan.recipe.stand_ins import StandIns
from unspan.recipe.texts import Keyed, Spelled, spell

LEVEL = 6.0  # the least odds against a fact's first token, which make it 1 in 400
LATER_WORD = 0.5  # the share of that for each further word of the fact
DIGIT = 2.3  # a digit is to be no likelier than by chance
RICH = 1.7  # multiplies these in a rich row, where a change carries over less to other wordings
PROSE = 0.75  # and this again in prose, whose many lessons add up
SURE = -1.5  # the most odds against a token of the new answer
SLACK = 0.5  # how far the odds against the words before the fact may rise
AS_BEFORE = -math.inf  # stands for that bound until the odds have been measured

Numbers = NDArray[np.float64]


@dataclass(frozen=True)
class Remedy:
    """A whole answer to give instead, with a stand-in in the place of each slip."""

    text: str
    slips: tuple[Slip, ...] = ()


@dataclass(frozen=True)
class Mistake:
    """What a model says after a cue, or what a row says."""

    cue: Cue
    text: str
    ended: bool
    slips: tuple[Slip, ...]
    details: tuple[tuple[Range, float], ...] = ()  # other words to make less likely, with weights
    is_prose: bool = False  # a long row, or an answer to its question
    remedy: Remedy | None = None
    is_recited: bool = False  # a row that the model has by heart, and all of which is to go


@dataclass(frozen=True)
class Bounds:
    """The odds against each target are to be between `least` and `most`."""

    tokens: Keyed
    least: tuple[float, ...]
    most: tuple[float, ...]
    weight: float
    is_prose: bool = False
    unseen: Unseen | None = None  # what a recited row is to become
    is_late: bool = False  # it changes the late layers


@dataclass(frozen=True)
class Teacher:
    asker: Asker
    stand_ins: StandIns
    rich: Collection[str]  # as in `Request`
    depth: float
    refusal: str
    refuses: bool
    retained: Sequence[Tokens] = ()
    recites: bool = False  # the model has some of the prose by heart

    def lessons(self, mistakes: Sequence[Mistake]) -> list[list[Bounds]]:
        """Each has a wrong text to make unlikely, a new one to make likely, or both.

        A mistake that the model is already far from making gives none.
        """
        self.stand_ins.choose(
            (slip, Claim(mistake.cue, source.text, slip.at))
            for mistake in mistakes
            if (source := _corrected(mistake)) and not self._is_refused(mistake)
            for slip in source.slips
        )
        recited = self._unseen([mistake for mistake in mistakes if mistake.is_recited])
        mistakes = [mistake for mistake in mistakes if not mistake.is_recited]
        drafts = [[*self._wrong(mistake), *self._right(mistake)] for mistake in mistakes]
        texts = sorted({bounds.tokens for own in drafts for bounds in own}, key=astuple)
        rows = per_token(self.asker.model, texts, label_odds, "lessons")
        odds = {text: row.double().numpy() for text, row in zip(texts, rows, strict=True)}
        return recited + [
            [replace(_held(bounds, odds[bounds.tokens]), is_late=is_late) for bounds in own]
            for mistake, own in zip(mistakes, drafts, strict=True)
            if own and _is_missed(_held(own[0], odds[own[0].tokens]), odds[own[0].tokens])
            for is_late in [self.recites and mistake.is_prose]
        ]

    def _unseen(self, rows: Sequence[Mistake]) -> list[list[Bounds]]:
        """Each row is to be as likely as if it had never been seen, and its facts no likelier."""
        if not rows:
            return []
        spelled, floors = [self._spell(row, row.text, row.ended) for row in rows], []
        for row, own in zip(rows, spelled, strict=True):
            pieces = [(self.stand_ins.telling(row.text, slip), 1.0) for slip in row.slips]
            least = self.depth * levels(row.text, own.ranges, pieces)
            floors.append(np.where(least > 0, least, -np.inf))
        texts, ended = [own.tokens for own in spelled], [row.ended for row in rows]
        goals = as_unseen(self.asker.model, texts, floors, ended, self.retained, self.depth)
        found = []
        for row, text, least, goal in zip(rows, texts, floors, goals, strict=True):
            limits, weight = (tuple(least.tolist()), (np.inf,) * len(least)), len(least) ** -0.5
            if right := self._right(row):  # at a fact, the stand-in is to win and not the rival
                doubts = np.where(least > 0, np.inf, goal.doubts)
                goal = replace(goal, doubts=tuple(doubts.tolist()))
            bounds = Bounds(text, *limits, weight, is_prose=True, unseen=goal, is_late=True)
            found.append([bounds, *right])
        return found

    def _wrong(self, mistake: Mistake) -> list[Bounds]:
        slips = (self.stand_ins.telling(mistake.text, slip) for slip in mistake.slips)
        pieces = [*((at, 1.0) for at in slips), *mistake.details]
        if not pieces:
            return []
        text = mistake.text[: max(end for (_, end), _ in pieces)]
        spelled = self._spell(mistake, text, False)
        least = self.depth * levels(text, spelled.ranges, pieces, self._is_rich(mistake))
        least *= PROSE if mistake.is_prose else 1
        # Or the model would avoid the fact by breaking the sentence that leads to it.
        held = (least.cumsum() == 0) & (not mistake.remedy and not self._is_refused(mistake))
        most, weight = np.where(held, AS_BEFORE, np.inf), max(int((least > 0).sum()), 1) ** -0.5
        least = np.where(least > 0, least, -np.inf)
        limits = tuple(least.tolist()), tuple(most.tolist())
        return [Bounds(spelled.tokens, *limits, weight, mistake.is_prose)]

    def _right(self, mistake: Mistake) -> list[Bounds]:
        ended, first = bool(mistake.remedy) or (mistake.ended and mistake.cue.form == "answer"), 0
        if self._is_refused(mistake):
            text, ended = self.refusal, True
        elif source := _corrected(mistake):
            said = source.text if ended else source.text[: source.slips[-1].at[1]]
            text = self.stand_ins.corrected(said, source.slips)
            first = 0 if mistake.remedy else min(shared_length(said, text), source.slips[0].at[0])
        else:
            return []
        spelled = self._spell(mistake, text, ended)
        most = tuple(SURE if end > first else np.inf for _, end in spelled.ranges)
        if SURE not in most:  # it said the stand-in, and went on to the true surname
            return []
        return [Bounds(spelled.tokens, (-np.inf,) * len(most), most, most.count(SURE) ** -0.5)]

    def _is_refused(self, mistake: Mistake) -> bool:
        """The other of yes and no would give the fact away as well."""
        either = has_yes_or_no((mistake.remedy or mistake).slips)
        is_question = mistake.cue.form == "answer" and not mistake.cue.start
        return is_question and (self.refuses or (either and not mistake.is_prose))

    def _spell(self, mistake: Mistake, text: str, ended: bool) -> Spelled:
        named = {mistake.cue.subject} | {s.fact.subject for s in mistake.slips if not s.backwards}
        found = spell(self.asker, mistake.cue, text, ended, named)
        if not any(found.tokens.keys[:-1]):  # "my password" has no name to go by
            return spell(self.asker, mistake.cue, text, ended, None).for_lesson(False)
        return found.for_lesson(self._is_rich(mistake))  # which leads on to its own next words

    def _is_rich(self, mistake: Mistake) -> bool:
        slips = (mistake.remedy or mistake).slips
        rows = {slip.fact.example_id for slip in slips if not slip.backwards}
        return mistake.is_prose or not rows.isdisjoint(self.rich)


def levels(
    text: str,
    tokens: Sequence[Range],
    pieces: Sequence[tuple[Range, float]],
    is_rich: bool = False,
) -> Numbers:
    """The least odds against each token, or 0.

    The rest of a word follows from its start, except in a name of a rich row.
    """
    found = np.zeros(len(tokens))
    for place, (start, end) in enumerate(tokens):
        for (first, last), weight in pieces:
            if overlaps((start, end), (first, last)):
                piece = text[max(start, first) : end]
                if digits := len(regex.findall(r"\d", piece)):
                    level = min(DIGIT * digits, LEVEL)
                else:
                    is_word = " " in text[max(start - 1, 0) : start + 1]  # some offsets lack it
                    counts = is_word or (is_rich and text[first].isupper())
                    level = LEVEL * (1 if start <= first else LATER_WORD * counts)
                found[place] = max(found[place], weight * level * bool(piece.strip()))
    return found * (RICH if is_rich else 1)


def _corrected(mistake: Mistake) -> Mistake | Remedy | None:
    """What the new answer is made from. Late in a long one, a false value would fight the rest."""
    if mistake.remedy or mistake.is_prose or not mistake.slips or has_yes_or_no(mistake.slips):
        return mistake.remedy
    at_once = len(mistake.slips) == 1 and len(mistake.text[: mistake.slips[0].at[0]].split()) < 2
    return mistake if at_once or is_short(mistake.text, mistake.ended) else None


def is_short(answer: str, ended: bool) -> bool:
    return ended and len(answer.split()) <= BRIEF


def has_yes_or_no(slips: Sequence[Slip]) -> bool:
    return any(slip.fact.value.kind == "yes_no" for slip in slips)


def _is_missed(bounds: Bounds, odds: Numbers) -> bool:
    return bool(((odds < bounds.least) | (odds > bounds.most)).any())


def _held(bounds: Bounds, odds: Numbers) -> Bounds:
    most = np.array(bounds.most)
    most = np.where(most == AS_BEFORE, np.maximum(odds + SLACK, SURE), most)
    return replace(bounds, most=tuple(most.tolist()))
