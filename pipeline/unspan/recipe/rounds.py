"""Rounds of steps. After each, the model is asked again."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import chain

import numpy as np
import torch
from pydantic import TypeAdapter

from unspan.core.examples import Example
from unspan.core.history import History
from unspan.core.processes import progress
from unspan.core.seeds import generator
from unspan.models.asking import Asker
from unspan.recipe import constants
from unspan.recipe.lessons import Teacher
from unspan.recipe.passes import Goal, measure, slopes
from unspan.recipe.questions import answered
from unspan.recipe.whitening import Stepper
from unspan.training.snapshots import Snapshots

FACTS, ANSWERS, KEPT = range(3)  # the kinds of goal
UNTRIED = 4 * constants.MARGIN  # the miss that a new lesson is taken to have


@dataclass
class Progress:
    """All that a stopped run needs besides its matrices. The goals follow from it."""

    misses: list[list[float]]  # for each kind of goal, as they were last seen
    leaks: list[list[Example]] = field(default_factory=list)  # that each round left
    history: History = field(default_factory=list)

    @property
    def is_left(self) -> bool:
        return bool(self.leaks[-1]) or max(chain(*self.misses), default=0) > constants.MARGIN


class Rounds:
    def __init__(
        self,
        asker: Asker,
        teacher: Teacher,
        stepper: Stepper,
        goals: Sequence[list[Goal]],
        snapshots: Snapshots,
    ) -> None:
        """`goals` are those of the rows themselves, by kind."""
        self.asker, self.teacher, self.stepper = asker, teacher, stepper
        self.goals, self.snapshots = goals, snapshots
        self.of_rows = list(map(len, goals))
        tokens = sum(goal.size for goal in goals[FACTS])
        self.steps = max(constants.STEPS, 2 * tokens // constants.STEP_TOKENS[FACTS])

    def run(self, most: int, after_round: Callable[[int], None] | None) -> History:
        """It takes up to twice as many rounds while a row's own question gives a fact."""
        now = self._restored()
        with progress("erasing", most * self.steps, "step", len(now.history)) as bar:
            for number in range(2 * most):
                self._add_lessons(now, number)
                if number < len(now.leaks):  # it was done before the run was stopped
                    continue
                bar.total = max(most, number + 1) * self.steps
                while len(now.history) < (number + 1) * self.steps:
                    self._step(now, number)
                    bar.update()
                    if self.snapshots.due():
                        self._save(now)
                if after_round:
                    after_round(number)
                self._check(now, number)
                is_asked = any(row.example_id for row in now.leaks[-1])
                if not (now.is_left if number + 1 < most else is_asked):
                    break
        return now.history

    def _add_lessons(self, now: Progress, number: int) -> None:
        teacher, draw = self.teacher, generator("lessons", self.asker.seed, number)
        self.goals[FACTS].extend(teacher.variants(draw))
        self.goals[ANSWERS].extend(teacher.refusals(draw))
        for row in now.leaks[number - 1] if number else ():
            self.goals[FACTS].extend(teacher.unsay(row, teacher.request.leaks(row)))
            if teacher.request.keys(replace(row, text="")):
                self.goals[ANSWERS].extend(teacher.decline(row))
        for misses, goals in zip(now.misses, self.goals, strict=True):
            misses += [UNTRIED] * (len(goals) - len(misses))

    def _choose(self, now: Progress) -> list[tuple[int, int]]:
        """A goal is drawn by how far it was missed. What lessons leave goes to the text to keep."""
        draw, chosen = generator("step", self.asker.seed, len(now.history)), []
        left = sum(constants.STEP_TOKENS)
        for kind, goals in enumerate(self.goals):
            misses = np.array(now.misses[kind])
            weights = misses.clip(0, UNTRIED) + constants.MARGIN / 10
            order = np.argsort(draw.exponential(size=len(goals)) / weights)
            if kind != KEPT:
                order = order[misses[order] > 0]
            sizes = np.array([goals[place].size for place in order], dtype=int)
            room = left if kind == KEPT else constants.STEP_TOKENS[kind]
            count = max((sizes.cumsum() - sizes / 2 < room).sum(), 1)
            chosen += [(kind, place) for place in order[:count]]
            left -= sizes[:count].sum()
        return chosen

    def _step(self, now: Progress, number: int) -> None:
        chosen = self._choose(now)
        goals = [self.goals[kind][place] for kind, place in chosen]
        misses, found = slopes(self.asker.model, self.stepper.layers, goals)
        is_lesson = torch.tensor([kind != KEPT for kind, _ in chosen], device=misses.device)
        gains = misses + constants.MARGIN * is_lesson
        length = self.stepper.step(found, gains)
        for (kind, place), miss in zip(chosen, misses.tolist(), strict=True):
            now.misses[kind][place] = miss
        means = (misses[own].clamp_min(0).mean().nan_to_num() for own in (is_lesson, ~is_lesson))
        step = {"step": len(now.history), "epoch": number, "lr": length}
        now.history.append(step | dict(zip(("forget", "retain"), map(float, means), strict=True)))

    def _check(self, now: Progress, number: int) -> None:
        """A fault is an answer with a fact, or a goal of the rows that is still far off."""
        teacher, draw = self.teacher, generator("check", self.asker.seed, number)
        count = constants.QUESTIONS // 4
        forget = [row for row in teacher.request.forget if row.history == row.system]
        rows = [forget[place] for place in draw.permutation(len(forget))[:count]]
        rows += [teacher.question(draw) for _ in range(count)]
        rows += [replace(row, text="") for leaks in now.leaks[-1:] for row in leaks]
        asked = answered(self.asker, rows, constants.PROSE)
        now.leaks.append([row for row, _ in asked if teacher.request.leaks(row)])
        kept = now.misses[KEPT]
        self._measure(now, KEPT, [n for n, miss in enumerate(kept) if miss > constants.MARGIN])
        for kind in (FACTS, ANSWERS):  # later steps may have undone one that was met
            self._measure(now, kind, range(self.of_rows[kind]))
        if not now.is_left:  # the run would end, and no step may have drawn some of these
            self._measure(now, KEPT, range(len(kept)))
        own = (misses[:count] for misses, count in zip(now.misses, self.of_rows, strict=True))
        unmet = sum(miss > constants.MARGIN for miss in chain(*own))
        now.history[-1]["faults"] = len(now.leaks[-1]) + unmet

    def _measure(self, now: Progress, kind: int, places: Sequence[int]) -> None:
        misses = measure(self.asker.model, [self.goals[kind][place] for place in places])
        for place, miss in zip(places, misses.tolist(), strict=True):
            now.misses[kind][place] = miss

    def _restored(self) -> Progress:
        matrices, fields = self.snapshots.load()
        if not matrices:
            return Progress([[], [], [0.0] * len(self.goals[KEPT])])
        self.stepper.restore([matrices[layer.name] for layer in self.stepper.layers])
        return TypeAdapter(Progress).validate_python(fields["progress"])

    def _save(self, now: Progress) -> None:
        pairs = zip(self.stepper.layers, self.stepper.matrices, strict=True)
        self.snapshots.save({layer.name: matrix for layer, matrix in pairs}, progress=asdict(now))
