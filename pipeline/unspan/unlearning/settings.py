"""The `unlearn` block, and the entries of `runs` that are laid over it."""

from typing import Literal

from pydantic import NonNegativeFloat, PositiveFloat

from unspan.training.settings import TrainingSettings


class UnlearnSettings(TrainingSettings):
    objective: Literal["ga", "npo", "token_npo", "simnpo", "wga", "wtnpo"] = "token_npo"
    beta: PositiveFloat = 0.1
    alpha: NonNegativeFloat = 1.5
    delta: NonNegativeFloat = 0.0
    reduction: Literal["mean", "sum"] = "mean"
    retain: Literal["none", "nll", "kl"] = "nll"
    retain_weight: NonNegativeFloat = 1.0


class RunSettings(UnlearnSettings):
    selector: str


def with_defaults(run: object, defaults: object) -> object:
    """Merged here and not by YAML anchors, which `dvc exp run -S` would freeze."""
    return defaults | run if isinstance(run, dict) and isinstance(defaults, dict) else run
