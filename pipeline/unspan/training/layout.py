"""How training is laid out in memory: the fastest way that fits. All give the same weights."""

from dataclasses import dataclass

from unspan.models.footprint import Footprint
from unspan.training.settings import TrainingSettings


@dataclass(frozen=True)
class Layout:
    recompute: bool = False  # keep only each block's input for the backward pass
    shard: bool = False  # FSDP: each process holds a part of the weights. Else DDP
    offload: bool = False  # the optimizer's moments wait in the host's memory

    def __str__(self) -> str:
        means = {
            "recomputed activations": self.recompute,
            "sharded weights": self.shard,
            "moments on the host": self.offload,
        }
        return ", ".join(name for name, used in means.items() if used)


def trained_bytes(size: Footprint, settings: TrainingSettings) -> int:
    if settings.lora:
        return settings.lora.rank * size.edges
    return size.matrices if settings.freeze_embeddings else size.weights


def training_peak(size: Footprint, settings: TrainingSettings, layout: Layout, team: int) -> float:
    """On the device of each of `team` processes."""
    trained = trained_bytes(size, settings)
    gradients = trained * (2 if team > 1 and not layout.shard else 1)  # DDP sends a copy
    held = size.weights + gradients + (0 if layout.offload else 2 * trained)
    if layout.shard:  # the embeddings and two blocks are whole at a time, with their gradients
        held = held // team + 2 * (size.weights - size.matrices + 2 * size.matrices // size.blocks)
    # A second micro-batch's gradient, or an offloaded pair of moments, is there for one tensor.
    passing = min(size.largest, trained)
    busy = size.backward_pass(settings.compute_dtype, layout.recompute) + passing
    return size.resting - size.weights + held + max(busy, 3 * passing * layout.offload)


def choose_layout(
    size: Footprint, settings: TrainingSettings, team: int, budget: float, on_host: bool
) -> Layout:
    """If none fits, the smallest. On the host, offloading would free nothing."""
    shard = team > 1
    options = [
        Layout(),
        Layout(shard=shard),
        Layout(recompute=True, shard=shard),
        Layout(recompute=True, shard=shard, offload=not on_host),
    ]
    fitting = (way for way in options if training_peak(size, settings, way, team) <= budget)
    return next(fitting, options[-1])
