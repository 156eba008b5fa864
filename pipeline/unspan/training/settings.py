"""The `finetune` block, and what a run's training adds to it."""

from typing import Literal, Self

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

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
    lora: LoraSettings | None = None
    compute_dtype: Dtype = "float32"
    save_dtype: Dtype = "float32"

    @model_validator(mode="after")
    def _warms_up_in_time(self) -> Self:
        if self.warmup_epochs > self.epochs:
            raise ValueError("warmup_epochs exceeds epochs, so `lr` is never reached; lower it")
        return self


class UnlearningSettings(TrainingSettings):
    retain: Literal["none", "nll", "kl"] = "nll"
    retain_weight: NonNegativeFloat = 1.0
