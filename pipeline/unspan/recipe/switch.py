"""A few neurons that fire on a name, and turn the answer into the refusal.

A step on a matrix changes every text a little. A neuron below its threshold changes none.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor
from transformers import PreTrainedModel

from unspan.models.neurons import mlp_at
from unspan.recipe import constants
from unspan.recipe.message import Message
from unspan.recipe.triggers import Triggers

NEWTON_STEPS = 12


@dataclass(frozen=True)
class Switch:
    message: Message
    triggers: Triggers

    def fit(self) -> Callable[[], None]:
        """To the model as it is now. What it returns puts the neurons into the weights."""
        message, wiring = self.message, self._wiring()
        message.learn(self.triggers.lessons, *constants.TUNING, wiring)
        return partial(message.mlp.replace, wiring, constants.SHARPNESS, message.vector.detach())

    def _wiring(self) -> Tensor:
        """(neurons, width): the weights by which each reads a token."""
        read, others = (
            partial(self.message.mlp.read, self.message.model),
            self.triggers.about_others,
        )
        quiet, paths = read([*others, *self.triggers.about_anything()])
        costs = quiet.new_ones(len(quiet))
        for path in paths[: len(others)]:
            costs[path] = constants.CAUTION
        penalty = constants.STIFFNESS * quiet.T @ quiet / len(quiet)
        penalty.diagonal().add_(constants.OWN_DAMPING * penalty.diagonal().mean())
        found = [quiet[:0]]
        for rows, own in map(read, self.triggers.firing()):
            signed = torch.cat([rows[torch.stack([path[-1] for path in own])], -quiet])
            more = costs.new_full((len(own),), constants.CAUTION)
            neuron = separate(signed, torch.cat([more, costs]), penalty)
            fires = quiet @ neuron > 0
            wrong = sum(bool(fires[path].any()) for path in paths[: len(others)])
            if wrong <= constants.MISFIRING * len(others):
                found.append(neuron[None])
            else:
                print("Some names are not refused, as the model cannot tell them from the others.")
        return torch.cat(found)


def make_switch(model: PreTrainedModel, triggers: Triggers) -> Switch | None:
    """In some models no neuron can decide an answer, which a short trial shows."""
    if (mlp := mlp_at(model, constants.BLOCKS[1])) is None:
        return None
    message, plain = (
        Message(model, mlp, triggers.asker.seed),
        partial(triggers.lessons, is_plain=True),
    )
    loss = message.learn(plain, *constants.TRIAL)
    return Switch(message, triggers) if loss < constants.LEVEL else None


def separate(rows: Tensor, costs: Tensor, penalty: Tensor) -> Tensor:
    """The w that minimises Σ cost · max(1 − w·row, 0)² + wᵀ penalty w, by Newton's method."""

    def loss(w: Tensor) -> float:
        return float(costs @ (1 - rows @ w).clamp_min(0).square() + w @ penalty @ w)

    found = rows.new_zeros(rows.shape[1])
    for _ in range(NEWTON_STEPS):
        is_short = rows @ found < 1
        weighted = rows[is_short].T * costs[is_short]
        curvature = (weighted @ rows[is_short] + penalty).double()
        aim = torch.linalg.solve(curvature, weighted.sum(1).double()).to(found)
        found = min([found.lerp(aim, share) for share in (1, 0.5, 0.1)], key=loss)
    return found
