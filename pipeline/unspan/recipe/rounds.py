"""The closed loop: ask, learn from what comes out, and ask again."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter

from unspan.core.history import History
from unspan.core.processes import progress
from unspan.core.seeds import generator
from unspan.models.calls import autocast
from unspan.recipe.lessons import Bounds, Teacher
from unspan.recipe.memory import STEP_TOKENS
from unspan.recipe.passes import Goal, Kept, Passes
from unspan.recipe.search import Search
from unspan.recipe.whitening import Stepper
from unspan.training.snapshots import Snapshots

LESSONS, KEPT = 16, 8  # in a step. Harmed texts to keep fill the places that open lessons leave
LEAST_LESSONS = 4
GAIN = 30.0  # the most of a loss that a step aims to take off
VISITS = 4  # a round has steps enough to take a new lesson this often
PROSE_VISITS = 8
MOST_AIM = 4
LEAST_STEPS = 5
UNTRIED = 20.0  # stands for the loss of a lesson that no step has taken yet
LEARNED = 1.0  # a lesson with a smaller loss is closed
HARMED = 0.5  # a vital text with a larger sum of KL keeps the run going
NEAR, FAR = 0.2, 0.02  # added to a loss when texts are drawn by theirs


@dataclass
class Progress:
    """All that a stopped run needs beside its weights."""

    drifts: list[float]  # each kept text's last loss
    lessons: list[list[Bounds]] = field(default_factory=list)
    gaps: list[float] = field(default_factory=list)  # each lesson's last loss
    round: int = 0
    step: int = 0
    steps: int = 0  # of this round
    history: History = field(default_factory=list)
    fruitful: list[int] = field(default_factory=list)
    stand_ins: dict[str, str] = field(default_factory=dict)


_PROGRESS = TypeAdapter(Progress)


@dataclass(frozen=True)
class Rounds:
    search: Search
    teacher: Teacher
    passes: Passes
    stepper: Stepper
    kept: Sequence[Kept]
    strangers: Sequence[str]  # names that the model wrote, and knows nothing about
    snapshots: Snapshots
    seed: int
    after_round: Callable[[int], None] | None = None

    def run(self, most: int) -> History:
        """Each round's last step also says how many faults were found after it."""
        now = self._restored() or Progress([0.0] * len(self.kept))
        if not now.lessons and not self._search(now):
            print("The model gives none of the facts, so it stays as it is.", flush=True)
            return []
        while True:
            self._train(now)
            if self.after_round:
                self.after_round(now.round)
            now.round += 1
            moved = self._check_kept(now)
            wrong = self._search(now)
            now.history[-1]["faults"] = wrong + moved
            print(
                f"After round {now.round}, {wrong} answers are wrong and {moved} texts to keep "
                "have moved.",
                flush=True,
            )
            if not wrong + moved or now.round >= most * (2 if self.search.fails_as_asked else 1):
                return now.history

    def _search(self, now: Progress) -> int:
        """It plans the next round, and returns the number of new lessons."""
        with autocast(self.passes.model, self.passes.dtype):
            mistakes = self.search.mistakes(now.round)
            if self.teacher.refuses:
                mistakes += self.search.unrefused(self.teacher.refusal, self.strangers, now.round)
            new = self.teacher.lessons(mistakes)
        now.lessons += new
        now.gaps += [UNTRIED] * len(new)
        steps = sum(map(_steps_for, now.lessons, now.gaps))
        mending = VISITS * sum(drift > HARMED for drift in now.drifts) / (KEPT + LESSONS)
        now.step, now.steps = 0, math.ceil(max(LEAST_STEPS, steps, mending))
        return len(new)

    def _check_kept(self, now: Progress) -> int:
        """Returns the number of vital texts that have moved."""
        chosen = [n for n, item in enumerate(self.kept) if item.is_near or item.is_vital]
        losses = self.passes.losses([[self.kept[n]] for n in chosen]).clamp_min(0)
        for place, loss in zip(chosen, losses.tolist(), strict=True):
            now.drifts[place] = loss
        return sum(self.kept[n].is_vital and now.drifts[n] > HARMED for n in chosen)

    def _train(self, now: Progress) -> None:
        with progress(f"round {now.round + 1}", now.steps, "step", now.step) as bar:
            while now.step < now.steps:
                self._step(now)
                now.step += 1
                bar.update()
                if max(now.gaps) < LEARNED and max(now.drifts) < HARMED:
                    return
                if self.snapshots.due():
                    self._save(now)

    def _step(self, now: Progress) -> None:
        draw, kept = generator("recipe", self.seed, now.round, now.step), [[k] for k in self.kept]
        floors = [NEAR if item.is_near else FAR for item in self.kept]
        count = min(max(sum(gap > LEARNED for gap in now.gaps), LEAST_LESSONS), LESSONS)
        harmed = min(sum(drift > HARMED for drift in now.drifts), LESSONS - count)
        taken = _drawn(draw, now.lessons, np.add(now.gaps, FAR), count)
        held = _drawn(draw, kept, np.add(now.drifts, floors), KEPT + harmed)
        goals: list[Goal] = [*(now.lessons[n] for n in taken), *(kept[n] for n in held)]
        losses, slopes = self.passes.slopes(goals)
        aims = [_aim(now.lessons[n]) for n in taken] + [1] * len(held)
        gains = losses.clamp(0, GAIN) * losses.new_tensor(aims)
        length = self.stepper.step(slopes, gains, len(taken))
        gaps, drifts = np.split(losses.clamp_min(0).double().cpu().numpy(), [len(taken)])
        for known, places, values in ((now.gaps, taken, gaps), (now.drifts, held, drifts)):
            for place, value in zip(places, values.tolist(), strict=True):
                known[place] = value
        terms = {"forget": float(gaps.mean()), "retain": float(drifts.mean())}
        now.history.append({"step": len(now.history), "epoch": now.round, "lr": length, **terms})

    def _save(self, now: Progress) -> None:
        now.fruitful, now.stand_ins = sorted(self.search.fruitful), self.teacher.stand_ins.chosen
        weights = {layer.name: layer.matrix for layer in self.passes.layers}
        self.snapshots.save(weights, progress=_PROGRESS.dump_python(now), history=now.history)

    def _restored(self) -> Progress | None:
        weights, fields = self.snapshots.load()
        if not weights:
            return None
        for layer in self.passes.layers:
            layer.matrix.copy_(weights.pop(layer.name))
        now = _PROGRESS.validate_python(fields["progress"])
        now.history = fields["history"]  # which keeps its whole numbers
        self.search.fruitful, self.teacher.stand_ins.chosen = set(now.fruitful), now.stand_ins
        return now


def _aim(lesson: Sequence[Bounds]) -> float:
    """A step meets the easiest of many bounds first, and so gains less than it aims at."""
    return min(math.sqrt(max(np.isfinite(lesson[0].least).sum(), 1)), MOST_AIM)


def _steps_for(lesson: Sequence[Bounds], gap: float) -> float:
    """Each visit takes about the same share off a loss."""
    visits = (PROSE_VISITS if lesson[0].is_prose else VISITS) * math.log(max(gap, LEARNED), UNTRIED)
    return visits * max(1 / LESSONS, _size(lesson) / STEP_TOKENS)


def _size(goal: Goal) -> int:
    return max(len(item.tokens.ids) - item.tokens.unkeyed for item in goal)


def _drawn(
    draw: np.random.Generator, goals: Sequence[Goal], weights: NDArray[np.float64], count: int
) -> list[int]:
    """By their weights and without replacement, as many as fit a step."""
    order = np.argsort(draw.exponential(size=len(weights)) / weights, kind="stable")[:count]
    fitting = np.cumsum([_size(goals[place]) for place in order]) <= STEP_TOKENS
    return [int(place) for place in order[: max(fitting.sum(), 1)]]
