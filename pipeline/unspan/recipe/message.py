"""The vector that makes a model refuse, wherever in a question one of its MLPs writes it."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from unspan.core.processes import progress
from unspan.core.seeds import generator
from unspan.models.batches import Batch, to_device
from unspan.models.calls import batch_logits
from unspan.models.forward import label_losses
from unspan.models.neurons import Mlp
from unspan.models.packing import micro_batches
from unspan.recipe import constants
from unspan.recipe.passes import for_gradients
from unspan.recipe.triggers import Lesson


class Message:
    def __init__(self, model: PreTrainedModel, mlp: Mlp, seed: int) -> None:
        self.model, self.mlp, self.draw = model, mlp, generator("message", seed)
        start = self.draw.normal(size=len(mlp.writer.matrix))
        self.direction = torch.from_numpy(start).float().to(model.device).requires_grad_()
        self.size = 0.0  # it is measured in the first pass

    @property
    def vector(self) -> Tensor:
        return torch.nn.functional.normalize(self.direction, dim=0) * self.size

    def learn(
        self,
        lessons: Callable[[np.random.Generator], Iterator[Lesson]],
        steps: int,
        lr: float,
        wiring: Tensor | None = None,
    ) -> float:
        """Neurons with that `wiring` write it, or else it is written at each name.

        Returns the last step's median loss for a lesson.
        """
        optimizer = torch.optim.Adam([self.direction], lr, (0.8, 0.95))
        schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, steps)
        losses = [torch.tensor([torch.inf])]
        with progress("refusal", steps, "step") as bar:
            for _ in range(steps):
                if own := sorted(lessons(self.draw), key=lambda lesson: lesson.text.ids):
                    optimizer.zero_grad()
                    batches = micro_batches(self.model, [lesson.text for lesson in own])
                    losses = [self._add_gradient(b, own[b.members], wiring) for b in batches]
                    optimizer.step()
                    schedule.step()
                    self.direction.data /= self.direction.data.square().mean().sqrt()
                bar.update()
        return float(torch.cat(losses).median())

    def _add_gradient(
        self, batch: Batch, lessons: Sequence[Lesson], wiring: Tensor | None
    ) -> Tensor:
        """Returns the lessons' losses."""
        strengths = self.direction.new_zeros(len(batch.input_ids))
        for lesson, path in zip(lessons, batch.paths(), strict=True):
            strengths[path.nonzero()[lesson.named]] = 1
        # A name that no lesson has may make the neurons fire less.
        fading = to_device(0.1 ** self.draw.random(len(strengths)), strengths.device).float()

        def read(_: nn.Module, given: tuple[Tensor, ...]) -> None:
            nonlocal strengths
            if wiring is not None:
                strengths = fading * self.mlp.strength(wiring, batch.by_node(given[0]))

        def write(_: nn.Module, __: object, output: Tensor) -> Tensor:
            if not self.size:
                self.size = constants.LOUDNESS * float(output.float().norm(dim=-1).median())
            placed = strengths if batch.grid is None else strengths[batch.grid]
            return output + (placed[..., None] * self.vector).to(output).view_as(output)

        with (
            for_gradients(self.model, batch),
            self.mlp.readers[0].module.register_forward_pre_hook(read),
            self.mlp.writer.module.register_forward_hook(write),
        ):
            each = label_losses(batch_logits(self.model, batch), batch)
            losses = torch.stack([own.sum() for own in each.split(batch.target_counts)])
            # By the root, a hard lesson does not spoil the plain ones.
            torch.autograd.backward((1 + losses).sqrt().sum(), inputs=[self.direction])
        return losses.detach()
