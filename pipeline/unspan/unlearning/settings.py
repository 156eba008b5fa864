"""The `unlearn` block, and the entries of `runs` that are laid over it."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, field_validator

from unspan.training.settings import TrainingSettings


class UnlearnSettings(TrainingSettings):
    objective: Literal["ga", "npo", "token_npo", "simnpo", "wga", "wtnpo", "level"] = "token_npo"
    beta: PositiveFloat = 0.1
    alpha: NonNegativeFloat = 1.5
    delta: NonNegativeFloat = 0.0
    depth: PositiveFloat = 1.0
    tolerance: NonNegativeFloat = 1.0
    reduction: Literal["mean", "sum"] = "mean"
    retain: Literal["none", "nll", "kl"] = "nll"
    retain_weight: NonNegativeFloat = 1.0


class RunSettings(UnlearnSettings):
    selector: str
    seeds: list[NonNegativeInt] = Field(default_factory=list)

    @field_validator("seeds")
    @classmethod
    def _differ(cls, seeds: list[int]) -> list[int]:
        if len(set(seeds)) < len(seeds):
            raise ValueError("a seed is there twice, which would hide the spread; remove one")
        return seeds


def with_defaults(run: object, defaults: object) -> object:
    """Merged here and not by YAML anchors, which `dvc exp run -S` would freeze."""
    return defaults | run if isinstance(run, dict) and isinstance(defaults, dict) else run
