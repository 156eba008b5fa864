"""Each step's examples and learning rate."""

from dataclasses import dataclass, replace

from unspan.core.seeds import generator
from unspan.training.settings import TrainingSettings

COOLING_EPOCHS = 3


@dataclass(frozen=True)
class Step:
    number: int
    epoch: int
    indices: list[int]
    lr: float


def plan_steps(count: int, settings: TrainingSettings, seed: int) -> list[Step]:
    batches = []
    for epoch in range(settings.epochs):
        order = generator("order", seed, epoch).permutation(count).tolist()
        for start in range(0, count, settings.batch_size):
            batches.append((epoch, order[start : start + settings.batch_size]))
    warmup = round(settings.warmup_epochs * len(batches) / settings.epochs)
    return [
        Step(n, epoch, indices, settings.lr * lr_factor(n, len(batches), warmup, settings.schedule))
        for n, (epoch, indices) in enumerate(batches)
    ]


def cut_short(steps: list[Step], epoch: int) -> list[Step]:
    """End a few epochs after this one. The rate falls to 0 on the way, so the model settles."""
    done = [step for step in steps if step.epoch <= epoch]
    rest = [step for step in steps if epoch < step.epoch <= epoch + COOLING_EPOCHS]
    rates = (done[-1].lr * (1 - n / len(rest)) for n in range(len(rest)))
    return done + [replace(s, lr=min(s.lr, lr)) for s, lr in zip(rest, rates, strict=True)]


def lr_factor(step: int, total: int, warmup: int, schedule: str) -> float:
    """Never 0, so that no step of a short run is wasted."""
    if step < warmup:
        return (step + 1) / warmup
    return (total - step) / (total - warmup) if schedule == "linear" else 1.0
