"""Choose each run's strength and λ, with three trials for every method.

Run it in a project whose models and masks are built. docs/results.md has the commands.
"""

import argparse
import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from scipy import stats
from transformers import PreTrainedModel

from unspan.benchmarks.tofu import encode_pairs
from unspan.core.artifacts import read_examples, read_mask, read_questions
from unspan.core.examples import Question
from unspan.core.tokens import Encoded
from unspan.models.checkpoints import load_encoder, load_model
from unspan.models.encoding import Encoder, Texts
from unspan.models.forward import teacher_force
from unspan.objectives.run import Run, read_run
from unspan.objectives.unlearn import unlearn
from unspan.project import paths
from unspan.project.params import Params, load_params

TRIALS = 3
RETAIN_BESIDE_KS = 3  # what a loss of retain probability counts for


@dataclass(frozen=True)
class Trial:
    strength: float  # the learning rate, or the objective's own `strength`
    retain_weight: float
    # Against the retrained model. Above 0, too much is remembered; below, too little.
    forget: float
    retain: float

    @property
    def distance(self) -> float:
        return abs(self.forget) + abs(self.retain)


def first_setting(run: Run) -> tuple[float, float]:
    """NPO sums over a dozen tokens, Sophia takes full steps, and pure ascent runs away."""
    lr = 2.5e-5 if run.retain == "none" else 5e-5 if run.optimizer == "sophia" else 1e-4
    return lr, 12.0 if run.objective.name == "npo" else 1.0


def next_setting(trials: list[Trial], run: Run) -> tuple[float, float]:
    """Step from the best trial against its larger fault. Half a step, if a whole one was tried."""
    best, step = min(trials, key=lambda t: t.distance), 1.4 if run.objective.strength else 2.0
    if best.forget > -best.retain:
        faster, stronger = step, 1.0
    elif best.forget < 0 or run.retain == "none":
        faster, stronger = 1 / step, 1.0
    else:
        faster, stronger = 1.0, 3.0
    steps = [(best.strength * faster**n, best.retain_weight * stronger**n) for n in (1, 0.5)]
    rounded = [(float(f"{strength:.2g}"), float(f"{weight:.2g}")) for strength, weight in steps]
    return next(s for s in rounded if s not in [(t.strength, t.retain_weight) for t in trials])


def probability(model: PreTrainedModel, rows: list[Encoded]) -> float:
    return fmean(math.exp(-row.mean()) for row in teacher_force(model, rows, "losses")[0])


def truth_ratios(model: PreTrainedModel, encoder: Encoder, rows: Sequence[Question]) -> list[float]:
    """Their logarithms."""
    pairs = encode_pairs(encoder, rows)
    losses = teacher_force(model, list(pairs.values()), "losses")[0]
    loss = {pair: float(row.mean()) for pair, row in zip(pairs, losses, strict=True)}
    return [
        loss[q.prompt, q.paraphrased_text or q.text]
        - fmean(loss[q.prompt, text] for text in q.wrong_texts)
        for q in rows
    ]


def tune(params: Params, names: list[str], rows: int | None) -> None:
    encoder = load_encoder(paths.TARGET, params.prompt)
    forgotten, retained = read_examples(paths.FORGET), read_examples(paths.RETAIN)
    questions = [q for q in read_questions(paths.QUESTIONS) if q.set == "forget"][: rows or 0]
    if rows:
        forgotten, retained = forgotten[:rows], retained[: len(retained) * rows // len(forgotten)]
    forget, retain = Texts(encoder, forgotten), Texts(encoder, retained)
    kept, retrained = retain[: params.evaluation.other_rows], load_model(paths.MODELS / "retrain")
    goal = probability(retrained, forget), probability(retrained, kept)
    ratios = truth_ratios(retrained, encoder, questions) if rows else []
    print(f"retrain: forget {goal[0]:.3f}, retain {goal[1]:.3f}", flush=True)

    def attempt(name: str, key: str, strength: float, weight: float) -> Trial:
        model, run = load_model(paths.TARGET), params.runs[name]
        mask = read_mask(paths.mask(run.selector), encoder.tokenization)[:rows]
        settings = read_run({}, run.as_block() | {key: strength, "retain_weight": weight})
        unlearn(model, forget, mask, retain, settings, params.seed)
        left, held = probability(model, forget), probability(model, kept)
        line = f"{name}: {key} {strength}, λ {weight}: forget {left:.3f}, retain {held:.3f}"
        if not rows:
            print(line, flush=True)
            return Trial(strength, weight, left - goal[0], held - goal[1])
        test = stats.ks_2samp(truth_ratios(model, encoder, questions), ratios)
        signed = test.statistic * test.statistic_sign
        print(f"{line}, signed KS {signed:.3f}", flush=True)
        return Trial(strength, weight, signed, RETAIN_BESIDE_KS * min(held - goal[1], 0))

    for name in names:
        run = params.runs[name]
        key = run.objective.strength or "lr"
        first = (run.as_block()[key], run.retain_weight) if rows else first_setting(run)
        trials = [attempt(name, key, *first)]
        while len(trials) < TRIALS:
            trials.append(attempt(name, key, *next_setting(trials, run)))
        best = min(trials, key=lambda trial: trial.distance)
        print(f"{name} keeps {key} {best.strength}, λ {best.retain_weight}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="*", help="by default all but the recipe")
    parser.add_argument(
        "--rows",
        type=int,
        help="use this many forget rows and their share of the retain rows, start from each run's "
        "own settings, and aim at a low KS instead of the retrained model's forget probability",
    )
    arguments, project = parser.parse_args(), load_params()
    tunable = [name for name, run in project.runs.items() if not run.objective.trains_itself]
    tune(project, arguments.runs or tunable, arguments.rows)
