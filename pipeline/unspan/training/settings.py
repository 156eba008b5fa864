"""The `finetune` block, which is also the base of a run's settings."""

from typing import Literal

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from unspan.core.settings import Dtype, Settings


class TrainingSettings(Settings):
    epochs: PositiveInt = 5
    lr: PositiveFloat = 1e-5
    batch_size: PositiveInt = 16
    optimizer: Literal["adamw"] = "adamw"
    schedule: Literal["linear", "constant"] = "linear"
    warmup_epochs: NonNegativeFloat = 1.0
    weight_decay: NonNegativeFloat = 0.01
    max_grad_norm: PositiveFloat | None = 1.0
    freeze_embeddings: bool = False
    compute_dtype: Dtype = "float32"
    save_dtype: Dtype = "float32"
