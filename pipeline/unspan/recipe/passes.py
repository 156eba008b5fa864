"""How far goals are from being met, and the gradients of that."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from transformers import PreTrainedModel

from unspan.core import processes
from unspan.core.tokens import Tokens
from unspan.models.batches import Batch, to_device
from unspan.models.calls import LONG_TEXT, batch_logits
from unspan.models.forward import label_odds
from unspan.models.kernels import using_attention
from unspan.models.layers import Layer, tapped
from unspan.models.packing import micro_batches
from unspan.recipe.whitening import Slopes

OWNER = 2**32  # a multiple of it is added to the ids that a goal shares with no other


@dataclass(frozen=True, eq=False)
class Goal:
    """A text, and bounds on the odds against each of its tokens but the first."""

    ids: tuple[int, ...]
    least: NDArray[np.float64]
    most: NDArray[np.float64]
    keys: NDArray[np.bool_]  # for each token but the last, whether the change may enter there

    @cached_property
    def bounded(self) -> NDArray[np.intp]:
        return np.flatnonzero(np.isfinite(self.least) | np.isfinite(self.most))

    @cached_property
    def shared(self) -> int:
        """The number of tokens before the first key."""
        return int(self.keys.argmax())

    @cached_property
    def size(self) -> int:
        return int(self.bounded[-1]) + 1 - self.shared


def miss(odds: Tensor, least: Tensor, most: Tensor) -> Tensor:
    """The distance to the nearest odds within the bounds. Below 0, it is the room that is left."""
    beyond = torch.maximum(least - odds, odds - most)
    return beyond.max().clamp_max(0).add(beyond.clamp_min(0).norm())


def slopes(
    model: PreTrainedModel, layers: Sequence[Layer], goals: Sequence[Goal]
) -> tuple[Tensor, Slopes]:
    """Each goal's `miss`, and the factors of its gradient. Processes share the goals."""
    found, pieces = torch.zeros(len(goals), device=model.device), []
    for batch, numbers in _batches(model, goals):
        is_key = torch.zeros_like(batch.input_ids, dtype=torch.bool)
        for number, path in zip(numbers, batch.paths(), strict=True):
            goal = goals[number]
            is_key[path] |= to_device(goal.keys[: goal.shared + goal.size], is_key.device)
        keys = is_key.nonzero()[:, 0]
        owners = batch.input_ids[keys] // OWNER - 1
        with for_gradients(model, batch):
            with tapped(layers) as taps:
                misses = _misses(model, batch, [goals[number] for number in numbers])
            own = [taps[layer.name] for layer in layers]
            gradients = torch.autograd.grad(misses.sum(), [tap.output for tap in own])
        inputs = torch.stack([batch.by_node(tap.input.detach(), keys) for tap in own])
        outputs = torch.stack([batch.by_node(gradient, keys) for gradient in gradients])
        pieces.append((inputs, outputs, owners))
        found[to_device(numbers, found.device)] = misses.detach().float()
        del taps, own, gradients
    processes.all_reduce([found])
    everyones = [piece for theirs in processes.gather(pieces) for piece in theirs]
    joined = (
        torch.cat([part.to(model.device) for part in same], same[0].ndim // 3)
        for same in zip(*everyones, strict=True)
    )
    return found, Slopes(*joined)


@torch.no_grad()
def measure(model: PreTrainedModel, goals: Sequence[Goal]) -> Tensor:
    """Each goal's `miss`."""
    found = torch.zeros(len(goals), device=model.device)
    for batch, numbers in _batches(model, goals):
        misses = _misses(model, batch, [goals[number] for number in numbers])
        found[to_device(numbers, found.device)] = misses.float()
    processes.all_reduce([found])
    return found


def for_gradients(model: PreTrainedModel, batch: Batch) -> AbstractContextManager[None]:
    """On a CPU in bf16, the fused attention has a slow backward pass."""
    is_slow = model.device.type == "cpu" and model.dtype == torch.bfloat16
    is_short = len(batch.input_ids) < LONG_TEXT
    return using_attention(model, "eager") if is_slow and is_short else nullcontext()


def _batches(model: PreTrainedModel, goals: Sequence[Goal]) -> Iterator[tuple[Batch, list[int]]]:
    """Goals share their tokens only before their first key, so each has its own gradient."""
    numbers = processes.share(sorted(range(len(goals)), key=lambda n: goals[n].ids))
    texts = []
    for number in numbers:
        goal = goals[number]
        own = (token + (number + 1) * OWNER for token in goal.ids[goal.shared :][: goal.size + 1])
        texts.append(Tokens((*goal.ids[: goal.shared], *own), int(goal.bounded[0]) + 1))
    # Attention costs a CPU more than a short batch does.
    for batch in micro_batches(model, texts, size=0.5 if model.device.type == "cpu" else 1):
        yield batch, numbers[batch.members]


def _misses(model: PreTrainedModel, batch: Batch, goals: Sequence[Goal]) -> Tensor:
    """Only the tokens with a bound pass through the output head."""
    starts = np.cumsum([0, *batch.target_counts])
    rows = [
        goal.bounded - goal.bounded[0] + start for goal, start in zip(goals, starts, strict=False)
    ]
    chosen = to_device(np.concatenate(rows), batch.labels.device)
    bounded = replace(
        batch,
        input_ids=batch.input_ids % OWNER,
        labels=batch.labels[chosen] % OWNER,
        predictors=batch.predictors[batch.predictor_of[chosen]],
        predictor_of=torch.arange(len(chosen), device=chosen.device),
    )
    odds = label_odds(batch_logits(model, bounded), bounded)
    limits = [np.stack([goal.least, goal.most])[:, goal.bounded] for goal in goals]
    least, most = to_device(np.concatenate(limits, 1), odds.device).to(odds)
    parts = (column.split(list(map(len, rows))) for column in (odds, least, most))
    return torch.stack(list(map(miss, *parts)))
