"""An example's mean loss."""

import math

from torch import Tensor

from unspan.core.errors import UnspanError


def mean_loss(losses: Tensor, example_id: str) -> float:
    loss = float(losses.mean())
    if not math.isfinite(loss):
        raise UnspanError(
            f"The model's loss on {example_id} is {loss}. Check that its weights are "
            "whole, and evaluate with `evaluation.dtype: float32`."
        )
    return loss
