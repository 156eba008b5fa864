"""The next setting to try. Every method is tuned by this one rule."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from unspan.objectives.run import Run

Setting = dict[str, float]  # by key of a run

LR_STEP, OWN_STEP, RETAIN_STEP = 2.0, 1.4, 3.0
NEAREST = 0.2  # of the way between two trials, so that a third differs from both


@dataclass(frozen=True)
class Trial:
    setting: Setting
    distance: float  # from the retrained model, summed over the axes
    # A figure's excess over the retrained model's, on the forget and on the retain rows.
    remembered: float
    retained: float
    depth: float  # the same on the forget rows, on a scale on which a setting acts evenly


def first_setting(run: Run) -> Setting:
    """The run's own strength, and its λ if it has one."""
    has_weight = not run.objective.trains_itself and run.retain != "none"
    keys = [run.objective.strength or "lr", *["retain_weight"] * has_weight]
    return {key: value for key, value in run.as_block().items() if key in keys}


def best(trials: Sequence[Trial]) -> Trial:
    return min(trials, key=lambda trial: trial.distance)


def next_setting(trials: Sequence[Trial]) -> Setting:
    """It starts from the best trial, and works against that one's larger fault."""
    start, tried = best(trials), [trial.setting for trial in trials]
    strength = next(key for key in start.setting if key != "retain_weight")
    key, factor = strength, LR_STEP if strength == "lr" else OWN_STEP
    if start.setting.get("retain_weight") and -start.retained > abs(start.remembered):
        key, factor = "retain_weight", RETAIN_STEP
    elif start.remembered < 0:
        factor = 1 / factor
    powers = [1.0, -1.0]  # a step that did harm is followed by one the other way
    beyond = [
        t for t in trials if t.depth * start.depth < 0 and t.setting[key] != start.setting[key]
    ]
    if key == strength and beyond:  # the goal lies between two trials
        other = min(beyond, key=lambda trial: abs(trial.depth))
        share = start.depth / (start.depth - other.depth)
        factor = other.setting[key] / start.setting[key]
        powers = [min(max(share, NEAREST), 1 - NEAREST)]
    powers += [math.sqrt(number + 2) for number in range(len(trials) + 1)]
    values = (float(f"{start.setting[key] * factor**power:.3g}") for power in powers)
    return next(found for value in values if (found := start.setting | {key: value}) not in tried)
