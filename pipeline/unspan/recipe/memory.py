"""The bytes that the recipe takes, from the shapes of the weights."""

from collections.abc import Sequence

from unspan.core.settings import Dtype
from unspan.models.footprint import Footprint
from unspan.models.layers import Layer
from unspan.recipe import constants


def erasing_peak(size: Footprint, layers: Sequence[Layer], dtype: Dtype, recompute: bool) -> float:
    """It holds no gradient of a weight and no moments. At worst, each token of a step is a key."""
    whiteners = 4 * sum(layer.matrix.shape[1] ** 2 for layer in layers)
    inverting = 6 * whiteners / len(layers)  # three copies of one matrix in fp64
    keys = (
        4
        * max(sum(constants.STEP_TOKENS), size.tokens)
        * sum(2 * sum(x.matrix.shape) for x in layers)
    )
    changes = 4 * sum(layer.matrix.numel() for layer in layers)
    copy = size.weights / 2 * (dtype == "bfloat16")
    stepping = max(size.backward_pass(dtype, recompute), keys + changes, inverting)
    base = copy or size.weights
    return size.resting + copy + max(whiteners + stepping, base + size.forward_pass())
