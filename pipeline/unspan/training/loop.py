"""The one training loop. Fine-tuning and unlearning differ only in the losses that they hand it."""

import math
from collections.abc import Callable, Iterator

import torch
from accelerate import Accelerator
from torch import Tensor
from transformers import PreTrainedModel

from unspan.core.errors import UnspanError
from unspan.core.progress import progress
from unspan.core.seeds import generator
from unspan.storage.history import History
from unspan.storage.snapshots import Snapshots
from unspan.training.settings import TrainingSettings
from unspan.training.sophia import Sophia
from unspan.training.state import restore_state, training_state
from unspan.training.weights import trainable

# Given an epoch and a step's example indices, yields a named loss for each micro-batch. Each is
# already divided by the whole step's count, so their sum does not depend on the micro-batches.
StepLosses = Callable[[int, list[int]], Iterator[tuple[str, Tensor]]]


def train(
    model: PreTrainedModel,
    count: int,
    losses: StepLosses,
    settings: TrainingSettings,
    seed: int,
    snapshots: Snapshots | None = None,
) -> History:
    """Train in place on `count` examples, and return each step's losses."""
    master_weights(model)
    with trainable(model, settings, seed) as parameters:
        return _run(parameters, count, losses, settings, seed, snapshots or Snapshots())


def _run(
    parameters: list[torch.nn.Parameter],
    count: int,
    losses: StepLosses,
    settings: TrainingSettings,
    seed: int,
    snapshots: Snapshots,
) -> History:
    accelerator = Accelerator(mixed_precision="no", device_placement=False)
    optimizer = accelerator.prepare(_optimizer(parameters, settings))
    steps = list(_steps(count, settings, seed))
    warmup = round(settings.warmup_epochs * len(steps) / settings.epochs)
    tensors, fields = snapshots.load()
    restore_state(optimizer, tensors)
    history: History = fields.get("history", [])
    with progress("training", len(steps), "step", done=len(history)) as bar:
        for step, (epoch, indices) in list(enumerate(steps))[len(history) :]:
            lr = settings.lr * lr_factor(step, len(steps), warmup, settings.schedule)
            for group in optimizer.param_groups:
                group["lr"] = lr
            sums: dict[str, Tensor] = {}
            for name, loss in losses(epoch, indices):
                accelerator.backward(loss)
                sums[name] = loss.detach() + sums.get(name, 0)
            norm = accelerator.clip_grad_norm_(parameters, settings.max_grad_norm or math.inf)
            terms = {name: float(value) for name, value in sums.items()}
            _require_finite({f"{n} loss": v for n, v in terms.items()} | {"gradient": norm}, step)
            optimizer.step()
            optimizer.zero_grad()
            history.append({"step": step, "epoch": epoch, "lr": lr, **terms})
            bar.set_postfix(terms, refresh=False)
            bar.update()
            if snapshots.due():
                snapshots.save(training_state(optimizer), history=history)
    size = torch.nn.utils.get_total_norm(parameters)
    _require_finite({"size of the weights": size}, len(steps) - 1)
    accelerator.free_memory()
    return history


def master_weights(model: PreTrainedModel) -> None:
    """bf16 weights would round small updates away, and dropout would tie results to batching."""
    model.to(torch.promote_types(model.dtype, torch.float32)).eval()


def autocast(model: PreTrainedModel, settings: TrainingSettings) -> torch.autocast:
    enabled = settings.compute_dtype == "bfloat16"
    return torch.autocast(model.device.type, torch.bfloat16, enabled=enabled)


def lr_factor(step: int, total: int, warmup: int, schedule: str) -> float:
    """Never 0, so that no step of a short run is wasted."""
    if step < warmup:
        return (step + 1) / warmup
    return (total - step) / (total - warmup) if schedule == "linear" else 1.0


def _steps(count: int, settings: TrainingSettings, seed: int) -> Iterator[tuple[int, list[int]]]:
    for epoch in range(settings.epochs):
        order = generator("order", seed, epoch).permutation(count).tolist()
        for start in range(0, count, settings.batch_size):
            yield epoch, order[start : start + settings.batch_size]


def _optimizer(
    parameters: list[torch.nn.Parameter], settings: TrainingSettings
) -> torch.optim.Optimizer:
    # Biases and norms, the vectors, are not decayed.
    groups = [
        {"params": [p for p in parameters if p.ndim > 1], "weight_decay": settings.weight_decay},
        {"params": [p for p in parameters if p.ndim <= 1], "weight_decay": 0.0},
    ]
    if settings.optimizer == "sophia":
        return Sophia(groups, settings.lr, settings.rho)
    return torch.optim.AdamW(groups, lr=settings.lr, fused=True)


def _require_finite(values: dict[str, float | Tensor], step: int) -> None:
    for name, value in values.items():
        if not math.isfinite(value):
            raise UnspanError(
                f"The {name} is {float(value)} at step {step + 1}, so training stopped and saved "
                "nothing. Lower `lr`, train for fewer `epochs`, or use `compute_dtype: float32`."
            )
