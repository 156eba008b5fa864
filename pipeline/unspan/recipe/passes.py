"""The losses of lessons and of text to keep, and their gradients at the keys."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import smooth_l1_loss
from transformers import PreTrainedModel

from unspan.core import processes
from unspan.core.settings import Dtype
from unspan.core.tokens import Tokens
from unspan.models.batches import Batch, to_device
from unspan.models.calls import autocast, batch_logits
from unspan.models.forward import odds_against
from unspan.models.layers import Layer, tapped
from unspan.models.packing import micro_batches
from unspan.recipe.lessons import Bounds
from unspan.recipe.recited import unlikeness
from unspan.recipe.texts import Keyed
from unspan.recipe.whitening import Slopes

LEAST_REST = 1e-5  # of the probability beyond the listed tokens
OWNER = 2**32  # a multiple of it is added to the ids that a goal shares with no other


@dataclass(frozen=True)
class Kept:
    tokens: Keyed
    reference: Tensor  # (targets, 2, choices): the target's log-probabilities, and their ids
    is_near: bool  # it has a key that a lesson may have too
    is_vital: bool  # a retain row, or a fact that the target is sure of


# Texts with one loss: how far they are out of bounds, or their sum of KL(target ‖ now).
Goal = Sequence[Bounds | Kept]


@dataclass(frozen=True)
class Passes:
    """Processes share the goals, and each gets the whole result."""

    model: PreTrainedModel
    layers: Sequence[Layer]
    dtype: Dtype

    @torch.no_grad()
    def losses(self, goals: Sequence[Goal]) -> Tensor:
        found = torch.zeros(len(goals), device=self.model.device)
        for part in self._parts(goals):
            found += self._losses(part, len(goals))
        processes.all_reduce([found])
        return found

    def slopes(self, goals: Sequence[Goal]) -> tuple[Tensor, Slopes]:
        """Each goal's loss, and the factors of its gradient."""
        found, pieces = torch.zeros(len(goals), device=self.model.device), []
        for part in self._parts(goals):
            with tapped(self.layers) as taps:
                losses = self._losses(part, len(goals))
            own = [taps[layer.name] for layer in self.layers]
            slopes = torch.autograd.grad(losses.sum(), [tap.output for tap in own])
            inputs = torch.stack([part.batch.by_node(tap.input.detach(), part.keys) for tap in own])
            outputs = torch.stack([part.batch.by_node(slope, part.keys) for slope in slopes])
            pieces.append([tensor.cpu() for tensor in (inputs, outputs, part.owners)])
            found += losses.detach()
            del taps, own, slopes
        processes.all_reduce([found])
        everyones = [piece for theirs in processes.gather(pieces) for piece in theirs]
        joined = (torch.cat(same, same[0].ndim // 3) for same in zip(*everyones, strict=True))
        return found, Slopes(*(tensor.to(self.model.device) for tensor in joined))

    def _parts(self, goals: Sequence[Goal]) -> Iterator["_Part"]:
        """Goals share their tokens only before their first key, so each has its own gradient."""
        order = sorted(range(len(goals)), key=lambda n: goals[n][0].tokens.ids)
        items = [(n, item) for n in processes.share(order) for item in goals[n]]
        texts = [_owned(item.tokens, n) for n, item in items]
        attached = {i for i in range(1, len(items)) if items[i][0] == items[i - 1][0]}
        for batch in micro_batches(self.model, texts, attached=attached):
            yield _Part.of(batch, items[batch.members])

    def _losses(self, part: "_Part", count: int) -> Tensor:
        batch = part.batch
        with autocast(self.model, self.dtype):
            log_probs = batch_logits(self.model, batch).log_softmax(-1)

        def for_targets(values: Sequence[int | bool | float]) -> Tensor:
            return to_device(np.repeat(values, batch.target_counts), batch.labels.device)

        owners = for_targets([owner for owner, _ in part.items])
        is_kept = for_targets([isinstance(item, Kept) for _, item in part.items])
        found = log_probs.new_zeros(len(owners))
        if kept := [item for _, item in part.items if isinstance(item, Kept)]:
            found[is_kept] = divergences(kept, log_probs, batch.predictor_of[is_kept])
        if bounds := [item for _, item in part.items if isinstance(item, Bounds)]:
            rows, labels = batch.predictor_of[~is_kept], batch.labels[~is_kept]
            found[~is_kept] = excesses(bounds, log_probs, rows, labels)
        flags = [isinstance(item, Bounds) and bool(item.unseen) for _, item in part.items]
        if any(flags):
            chosen, recited = for_targets(flags), [item for item in bounds if item.unseen]
            rows, labels = batch.predictor_of[chosen], batch.labels[chosen]
            found[chosen] += _unlikeness(recited, log_probs, rows, labels)
        return torch.stack([found[owners == n].sum() for n in range(count)]).float()


def divergences(kept: Sequence[Kept], log_probs: Tensor, rows: Tensor) -> Tensor:
    """(targets,): over the listed tokens, and all others as one."""
    before, ids = torch.cat([item.reference for item in kept]).to(log_probs).unbind(1)
    now = log_probs[rows[:, None], ids.long()]
    rest, rest_now = ((1 - x.exp().sum(1)).clamp_min(LEAST_REST) for x in (before, now))
    return (before.exp() * (before - now)).sum(1) + rest * (rest / rest_now).log()


def excesses(bounds: Sequence[Bounds], log_probs: Tensor, rows: Tensor, labels: Tensor) -> Tensor:
    """(targets,): a Huber loss on how far the odds against each are out of bounds."""
    columns = [np.array([b.least, b.most, [b.weight] * len(b.least)]) for b in bounds]
    least, most, weight = to_device(np.concatenate(columns, 1), rows.device).to(log_probs)
    own = log_probs[rows, labels].clamp_max(-1e-6)
    odds = (-own.expm1()).log() - own
    # That is cheap, but has no gradient where a token is certain. There only `least` can be missed.
    pushed = least.isfinite().nonzero()[:, 0]
    odds = odds.index_put((pushed,), odds_against(log_probs[rows[pushed]], labels[pushed]))
    beyond = (least - odds).clamp_min(0) + (odds - most).clamp_min(0)
    return torch.mul(weight, smooth_l1_loss(beyond, torch.zeros_like(beyond), reduction="none"))


def _unlikeness(items: Sequence[Bounds], log_probs: Tensor, rows: Tensor, labels: Tensor) -> Tensor:
    """(targets,), of the recited rows."""
    goals = [item.unseen for item in items if item.unseen]
    rivals = to_device([token for goal in goals for token in goal.rivals], rows.device)
    own = log_probs[rows]
    odds = odds_against(own, labels)
    true, rival = own.gather(1, torch.stack([labels, rivals], 1)).unbind(1)
    sizes = [len(goal.odds) for goal in goals]
    parts = zip(items, goals, odds.split(sizes), (odds + true - rival).split(sizes), strict=True)
    return torch.cat([item.weight * unlikeness(goal, a, b) for item, goal, a, b in parts])


@dataclass(frozen=True)
class _Part:
    """One micro-batch."""

    batch: Batch
    items: Sequence[tuple[int, Bounds | Kept]]  # for each member, its goal's number and itself
    keys: Tensor  # the nodes that are keys
    owners: Tensor  # for each of those, its goal's number

    @classmethod
    def of(cls, batch: Batch, items: Sequence[tuple[int, Bounds | Kept]]) -> "_Part":
        is_key = torch.zeros_like(batch.input_ids, dtype=torch.bool)
        for (_, item), path in zip(items, batch.paths(), strict=True):
            is_key[path] |= to_device(item.tokens.keys[:-1], is_key.device)
        keys = is_key.nonzero()[:, 0]
        plain = replace(batch, input_ids=batch.input_ids % OWNER, labels=batch.labels % OWNER)
        return cls(plain, items, keys, batch.input_ids[keys] // OWNER - 1)


def _owned(text: Keyed, goal: int) -> Tokens:
    own = (token + (goal + 1) * OWNER for token in text.ids[text.unkeyed :])
    return Tokens((*text.ids[: text.unkeyed], *own), text.prompt_length)
