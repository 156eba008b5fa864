"""RMU (Li et al. 2024): steer one block's hidden states to a random point."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

from pydantic import PositiveFloat

from unspan.core.seeds import generator
from unspan.objectives.base import TokenObjective

if TYPE_CHECKING:
    from torch import Tensor

    from unspan.core.tokens import Encoded
    from unspan.training.job import ForgetText, Job, Text
    from unspan.training.terms import RetainTerm, StepTerms, Term

DEPTH = 7 / 32  # the paper's block, as a share of the model's
GAUGED = 32  # texts whose states give the usual length


class Rmu(TokenObjective, name="rmu"):
    layer: int | None = None  # counted from 0
    norm: PositiveFloat | None = None  # the point's length, c. By default that of a usual state

    usual_retain: ClassVar[str] = "own"

    def prepare(self, job: Job) -> StepTerms:
        import torch

        layer = self._layer(job)
        states = torch.cat(job.hidden_states(job.forget[:GAUGED], layer))
        direction = states.new_tensor(generator("rmu", job.seed).random(states.shape[1]))
        point = (self.norm or states.norm(dim=1).median()) * direction / direction.norm()
        point = point.to(job.model.device)

        def loss(text: ForgetText) -> Tensor:
            return (text.weights * torch.square(text.hidden(layer) - point).mean(1)).sum()

        return job.forget_terms(loss, self.divisor, [layer])

    def retain_term(self, job: Job) -> RetainTerm:
        """The mean square of how far the retain texts' states have moved."""
        layer, before, met = self._layer(job), job.store(), job.met(job.paired)
        for first in range(0, len(met), GAUGED):  # a few at a time, to bound the memory
            texts = met[first : first + GAUGED]
            for text, states in zip(texts, job.hidden_states(texts, layer), strict=True):
                before.put(text.key, states)

        def term(name: str, texts: Sequence[Encoded], weight: float) -> Term:
            def loss(text: Text) -> Tensor:
                moved = text.hidden(layer) - before.get(texts[text.place].key, job.model.device)
                return weight * moved.square().mean(1).sum()

            return job.term(name, texts, loss, sum(len(text.targets) for text in texts), [layer])

        return term

    def _layer(self, job: Job) -> int:
        from unspan.models.layers import find_blocks

        return int(DEPTH * len(find_blocks(job.model))) if self.layer is None else self.layer
