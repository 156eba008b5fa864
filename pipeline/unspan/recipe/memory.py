"""The bytes that the recipe takes, from the shapes of the weights."""

from collections.abc import Sequence

from unspan.core.settings import Dtype
from unspan.models.footprint import Footprint
from unspan.models.layers import Layer

STEP_TOKENS = 1024  # the most of a step's lessons, and of its kept texts


def whitener_bytes(layers: Sequence[Layer]) -> int:
    return 4 * sum(layer.matrix.shape[1] ** 2 for layer in layers)


def shield_peak(size: Footprint, layers: Sequence[Layer]) -> float:
    """Inverting one matrix takes three copies of it in fp64."""
    inverting = 6 * whitener_bytes(layers[:1])
    reading = size.forward_pass() + 4 * size.tokens * sum(x.matrix.shape[1] for x in layers)
    return size.resting + whitener_bytes(layers) + max(reading, inverting)


def erasing_peak(
    size: Footprint, sites: Sequence[Sequence[Layer]], dtype: Dtype, recompute: bool
) -> float:
    """It holds no gradient of a weight and no moments. At worst, each token of a step is a key."""
    keys = 2 * STEP_TOKENS * 4 * sum(2 * sum(layer.matrix.shape) for layer in sites[0])
    held = size.resting + sum(map(whitener_bytes, sites))
    return held + max(size.backward_pass(dtype, recompute), keys)
