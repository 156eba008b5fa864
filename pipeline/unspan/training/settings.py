"""The `finetune` block, and what a run's training adds to it."""

import re
from typing import Literal, Self

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt, field_validator, model_validator

from unspan.core.settings import Dtype, Settings


class LoraSettings(Settings):
    rank: PositiveInt = 16
    alpha: PositiveFloat = 32.0


class TrainingSettings(Settings):
    epochs: PositiveInt = 5
    lr: PositiveFloat = 1e-5
    batch_size: PositiveInt = 16
    optimizer: Literal["adamw", "sophia"] = "adamw"
    rho: PositiveFloat = 0.04
    schedule: Literal["linear", "constant"] = "linear"
    warmup_epochs: NonNegativeFloat = 1.0
    weight_decay: NonNegativeFloat = 0.01
    max_grad_norm: PositiveFloat | None = 1.0
    freeze_embeddings: bool = False
    weights: str | None = None  # a pattern. Only the weights whose names hold it are trained
    lora: LoraSettings | None = None
    compute_dtype: Dtype = "float32"
    save_dtype: Dtype = "float32"

    @model_validator(mode="after")
    def _warms_up_in_time(self) -> Self:
        if self.warmup_epochs > self.epochs:
            raise ValueError("warmup_epochs exceeds epochs, so `lr` is never reached; lower it")
        return self

    @field_validator("weights")
    @classmethod
    def _is_a_pattern(cls, weights: str | None) -> str | None:
        try:
            re.compile(weights or "")
        except re.error as error:
            raise ValueError(f"it is no regular expression ({error}); mend it") from None
        return weights


class UnlearningSettings(TrainingSettings):
    retain: Literal["none", "nll", "kl", "own"] = "nll"
    retain_weight: NonNegativeFloat = 1.0

    @property
    def named_dtype(self) -> Dtype | None:
        """Where `compute_dtype` is left out, the recipe takes the faster one."""
        return self.compute_dtype if "compute_dtype" in self.model_fields_set else None
