"""Choose each run's learning rate and λ, with three trials for every method.

Run it in a project whose models and masks are built. docs/results.md has the commands.
"""

import sys
from dataclasses import dataclass

from transformers import PreTrainedModel

from unspan.core.tokens import Encoded
from unspan.models.checkpoints import load_encoder, load_model
from unspan.models.forward import teacher_force
from unspan.project import paths
from unspan.project.params import Params, load_params
from unspan.storage.examples import read_examples
from unspan.storage.tokens import read_mask
from unspan.unlearning.run import unlearn
from unspan.unlearning.settings import RunSettings

TRIALS = 3


@dataclass(frozen=True)
class Trial:
    lr: float
    retain_weight: float
    # Probabilities, less the retrained model's.
    forget: float
    retain: float

    @property
    def distance(self) -> float:
        return abs(self.forget) + abs(self.retain)


def first_setting(run: RunSettings) -> tuple[float, float]:
    """NPO sums over a dozen tokens, Sophia takes full steps, and pure ascent runs away."""
    lr = 2.5e-5 if run.retain == "none" else 5e-5 if run.optimizer == "sophia" else 1e-4
    return lr, 12.0 if run.objective == "npo" else 1.0


def next_setting(trials: list[Trial], run: RunSettings) -> tuple[float, float]:
    """Step from the best trial against its larger fault. Half a step, if a whole one was tried."""
    best = min(trials, key=lambda trial: trial.distance)
    if best.forget > -best.retain:
        faster, stronger = 2.0, 1.0
    elif best.forget < 0 or run.retain == "none":
        faster, stronger = 0.5, 1.0
    else:
        faster, stronger = 1.0, 3.0
    steps = [(best.lr * faster**size, best.retain_weight * stronger**size) for size in (1, 0.5)]
    rounded = [(float(f"{lr:.2g}"), float(f"{weight:.2g}")) for lr, weight in steps]
    return next(s for s in rounded if s not in [(t.lr, t.retain_weight) for t in trials])


def probabilities(model: PreTrainedModel, *sets: list[Encoded]) -> list[float]:
    losses = (teacher_force(model, rows, "losses")[0] for rows in sets)
    return [sum(float(row.mean().neg().exp()) for row in rows) / len(rows) for rows in losses]


def tune(params: Params, names: list[str]) -> None:
    encoder = load_encoder(paths.TARGET, params.prompt)
    forget, retain = (encoder.encode_all(read_examples(p)) for p in (paths.FORGET, paths.RETAIN))
    kept = retain[: params.evaluation.other_rows]
    goal = probabilities(load_model(paths.MODELS / "retrain"), forget, kept)
    print(f"retrain: forget {goal[0]:.3f}, retain {goal[1]:.3f}", flush=True)
    for name in names:
        run = params.runs[name]
        trials: list[Trial] = []
        mask = read_mask(paths.mask(run.selector), encoder.tokenization)
        for _ in range(TRIALS):
            lr, weight = next_setting(trials, run) if trials else first_setting(run)
            model = load_model(paths.TARGET)
            settings = run.model_copy(update={"lr": lr, "retain_weight": weight})
            unlearn(model, forget, mask, retain, settings, params.seed)
            left, held = probabilities(model, forget, kept)
            trials.append(Trial(lr, weight, left - goal[0], held - goal[1]))
            print(f"{name}: lr {lr}, λ {weight}: forget {left:.3f}, retain {held:.3f}", flush=True)
        best = min(trials, key=lambda trial: trial.distance)
        print(f"{name} keeps lr {best.lr}, λ {best.retain_weight}", flush=True)


if __name__ == "__main__":
    project = load_params(paths.PARAMS)
    tune(project, sys.argv[1:] or list(project.runs))
