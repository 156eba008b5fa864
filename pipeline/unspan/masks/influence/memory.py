"""How the influence stages fit in memory. Every layout gives the same results."""

from collections.abc import Iterator, Sequence

import torch

from unspan.core.settings import Dtype
from unspan.models.footprint import Footprint
from unspan.models.layers import Group, Layer, matrix_bytes

WORKSPACE = 2**29  # bytes, for eigendecompositions that run side by side


def factor_bytes(groups: Sequence[Group]) -> int:
    sides = (n for group in groups for n in (group[0].shape[1], *(m.shape[0] for m in group)))
    return 4 * sum(side**2 for side in sides) + sum(map(matrix_bytes, groups))


def gradients_peak(
    size: Footprint, layers: Sequence[Layer], dtype: Dtype, recompute: bool
) -> float:
    return size.resting + matrix_bytes(layers) + size.backward_pass(dtype, recompute)


def factors_peak(size: Footprint, groups: Sequence[Group], dtype: Dtype, recompute: bool) -> float:
    """While `groups` are fitted together."""
    layers = [layer for group in groups for layer in group]
    signals = 4 * size.tokens * sum(sum(layer.shape) for layer in layers)
    # Labels are drawn in fp64.
    passes = size.backward_pass(dtype, recompute) + max(signals, 3 * size.targets * size.logits)
    return size.resting + factor_bytes(groups) + max(passes, _eigenvector_bytes(groups))


def bases_at_once(groups: Sequence[Group], device: torch.device) -> int:
    """LAPACK makes poor use of several cores on a small matrix, so each core takes a group."""
    cores = torch.get_num_threads() if device.type == "cpu" else 1
    return max(1, min(cores, WORKSPACE // _eigenvector_bytes(groups)))


def scores_peak(size: Footprint, groups: Sequence[Group]) -> float:
    """Each value has a derivative beside it, and attention is written out."""
    attention = 4 * 3 * size.heads * size.tokens**2
    passes = 2 * (size.forward_pass() + attention) + 2 * size.targets * size.logits
    solving = 2 * max(factor_bytes([group]) for group in groups)
    return size.resting + sum(map(matrix_bytes, groups)) + max(passes, solving)


def plan_factors(
    size: Footprint, groups: Sequence[Group], dtype: Dtype, memory: float, factors: float | None
) -> tuple[list[list[Group]], bool]:
    """The groups that are fitted together, and whether activations are recomputed.

    Each part costs two passes over the examples, so recomputing pays if it saves a part in three.
    """
    plain = list(_parts(size, groups, dtype, False, memory, factors))
    lean = list(_parts(size, groups, dtype, True, memory, factors))
    fits = all(factors_peak(size, part, dtype, False) <= memory for part in plain)
    return (plain, False) if fits and 2 * len(plain) <= 3 * len(lean) else (lean, True)


def _eigenvector_bytes(groups: Sequence[Group]) -> int:
    return 4 * 5 * max(max(layer.shape) for group in groups for layer in group) ** 2


def _parts(
    size: Footprint,
    groups: Sequence[Group],
    dtype: Dtype,
    recompute: bool,
    memory: float,
    factors: float | None,
) -> Iterator[list[Group]]:
    """A group that exceeds a budget goes alone."""
    part: list[Group] = []
    for group in groups:
        more = [*part, group]
        too_many = factors is not None and factor_bytes(more) > factors
        if part and (too_many or factors_peak(size, more, dtype, recompute) > memory):
            yield part
            part = []
        part.append(group)
    if part:
        yield part
