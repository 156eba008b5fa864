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
from unspan.models.layers import Layer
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
CLOSE = 4.0  # a recited row with a smaller loss is aimed at exactly
LEAST_STEPS = 5
UNTRIED = 20.0  # stands for the loss of a lesson that no step has taken yet
LEARNED = 1.0  # a lesson with a smaller loss is closed
HARMED = 0.5  # a vital text with a larger sum of KL keeps the run going
GOLDEN = (5**0.5 - 1) / 2  # its multiples spread evenly between two whole numbers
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
class Site:
    """Layers that a step changes together."""

    passes: Passes
    stepper: Stepper


@dataclass(frozen=True)
class Rounds:
    search: Search
    teacher: Teacher
    sites: Sequence[Site]  # the early layers, and for recited text the late ones
    kept: Sequence[Kept]
    strangers: Sequence[str]  # names that the model wrote, and knows nothing about
    snapshots: Snapshots
    seed: int
    after_round: Callable[[int], None] | None = None

    @property
    def passes(self) -> Passes:
        return self.sites[0].passes

    @property
    def layers(self) -> list[Layer]:
        return list(dict.fromkeys(layer for site in self.sites for layer in site.passes.layers))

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
        site, own = self._site(now)
        gaps = np.array(now.gaps)[own]
        count = min(max(int((gaps > LEARNED).sum()), LEAST_LESSONS), LESSONS)
        harmed = min(sum(drift > HARMED for drift in now.drifts), LESSONS - count)
        taken = [own[n] for n in _drawn(draw, [now.lessons[n] for n in own], gaps + FAR, count)]
        held = _drawn(draw, kept, np.add(now.drifts, floors), KEPT + harmed)
        goals: list[Goal] = [*(now.lessons[n] for n in taken), *(kept[n] for n in held)]
        losses, slopes = site.passes.slopes(goals)
        present = zip(taken, losses.tolist(), strict=False)
        aims = [_aim(now.lessons[n], gap) for n, gap in present] + [1] * len(held)
        gains = losses.clamp(0, GAIN) * losses.new_tensor(aims)
        length = site.stepper.step(slopes, gains, len(taken))
        gaps, drifts = np.split(losses.clamp_min(0).double().cpu().numpy(), [len(taken)])
        for known, places, values in ((now.gaps, taken, gaps), (now.drifts, held, drifts)):
            for place, value in zip(places, values.tolist(), strict=True):
                known[place] = value
        terms = {"forget": float(gaps.mean()), "retain": float(drifts.mean())}
        now.history.append({"step": len(now.history), "epoch": now.round, "lr": length, **terms})

    def _site(self, now: Progress) -> tuple[Site, list[int]]:
        """For the next step, with its lessons. The sites take turns by the steps that they need."""
        late = np.array([lesson[0].is_late for lesson in now.lessons])
        needs = np.array(list(map(_steps_for, now.lessons, now.gaps))) + 1e-9
        share = needs[late].sum() / needs.sum()
        is_late = bool((now.step + 1) * GOLDEN % 1 < share)
        return self.sites[is_late], np.flatnonzero(late == is_late).tolist()

    def _save(self, now: Progress) -> None:
        now.fruitful, now.stand_ins = sorted(self.search.fruitful), self.teacher.stand_ins.chosen
        weights = {layer.name: layer.matrix for layer in self.layers}
        self.snapshots.save(weights, progress=_PROGRESS.dump_python(now), history=now.history)

    def _restored(self) -> Progress | None:
        weights, fields = self.snapshots.load()
        if not weights:
            return None
        for layer in self.layers:
            layer.matrix.copy_(weights.pop(layer.name))
        now = _PROGRESS.validate_python(fields["progress"])
        now.history = fields["history"]  # which keeps its whole numbers
        self.search.fruitful, self.teacher.stand_ins.chosen = set(now.fruitful), now.stand_ins
        return now


def _aim(lesson: Sequence[Bounds], gap: float) -> float:
    """A step meets the easiest of many bounds first, and so gains less than it aims at."""
    if lesson[0].unseen:  # which it could overshoot
        return min(max(gap / CLOSE, 1), MOST_AIM)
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
