"""A few neurons that fire on a name, and turn the answer into the refusal.

A step on a matrix changes every text a little. A neuron below its threshold changes none.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor
from transformers import PreTrainedModel

from unspan.core.processes import from_first
from unspan.models.neurons import mlp_at
from unspan.recipe import constants
from unspan.recipe.message import Message
from unspan.recipe.triggers import Ids, Triggers

NEWTON_STEPS = 12
NO_STRANGERS = "Strangers are not refused. docs/recipe.md says what that needs."


@dataclass(frozen=True)
class Switch:
    message: Message
    triggers: Triggers

    def fit(self) -> Callable[[], None] | None:
        """To the model as it is now. What it returns puts the neurons into the weights.

        There is none if the model cannot tell an erased person from the others.
        """
        message, triggers = self.message, self.triggers
        fit_neuron = self._fitter()
        own = [*map(fit_neuron, triggers.for_people())]
        if not own or any(neuron is None for neuron in own):
            return None
        more = [*map(fit_neuron, triggers.for_strangers()[:1])]
        wiring = torch.stack([neuron for neuron in (*own, *more) if neuron is not None])
        if triggers.strangers and len(wiring) == len(own):
            print(NO_STRANGERS)
        message.learn(triggers.lessons, *constants.TUNING, wiring)
        return partial(message.mlp.replace, wiring, constants.SHARPNESS, message.vector.detach())

    def _fitter(self) -> Callable[[Sequence[Ids]], Tensor | None]:
        """It gives the weights of a neuron that fires at some texts' ends, if it spares others."""
        read = partial(self.message.mlp.read, self.message.model)
        others = self.triggers.about_others
        quiet, paths = read([*others, *self.triggers.about_anything()])
        costs = quiet.new_ones(len(quiet))
        if refusals := self.triggers.refusals():
            rows, own = read([lesson.text.ids[:-1] for lesson in refusals])
            after = [path[x.named[-1] + 2 :] for x, path in zip(refusals, own, strict=True)]
            quiet = torch.cat([quiet, rows[torch.cat(after)]])
            costs = torch.nn.functional.pad(
                costs, (0, len(quiet) - len(costs)), value=constants.CAUTION
            )
        for path in paths[: len(others)]:
            costs[path] = constants.CAUTION
        penalty = constants.STIFFNESS * quiet.T @ quiet / len(quiet)
        penalty.diagonal().add_(constants.OWN_DAMPING * penalty.diagonal().mean())

        def fit_neuron(texts: Sequence[Ids]) -> Tensor | None:
            rows, own = read(texts)
            signed = torch.cat([rows[torch.stack([path[-1] for path in own])], -quiet])
            more = costs.new_full((len(own),), constants.CAUTION)
            neuron = separate(signed, torch.cat([more, costs]), penalty)
            fires = quiet @ neuron > 0
            wrong = from_first(sum(bool(fires[path].any()) for path in paths[: len(others)]))
            return neuron if wrong <= constants.MISFIRING * len(others) else None

        return fit_neuron


def make_switch(model: PreTrainedModel, triggers: Triggers) -> Switch | None:
    """In some models no neuron can decide an answer, which a short trial shows."""
    mlp = mlp_at(model, constants.BLOCKS[1])
    if mlp is None or not mlp.has_threshold(model, constants.SHARPNESS):
        return None
    message = Message(model, mlp, triggers.asker.seed)
    loss = message.learn(partial(triggers.lessons, is_plain=True), *constants.TRIAL)
    return Switch(message, triggers) if from_first(loss) < constants.LEVEL else None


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
