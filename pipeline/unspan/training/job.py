"""What an objective works with: one run's model, texts and mask, and the terms made of them."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property

import torch
from torch import Tensor
from transformers import PreTrainedModel

from unspan.core import processes
from unspan.core.errors import UnspanError
from unspan.core.seeds import generator
from unspan.core.tensors import DiskTensors, disk_tensors
from unspan.core.tokens import Encoded, Tokens
from unspan.facts.background import Background
from unspan.models.batches import to_device
from unspan.models.calls import autocast, batch_logits
from unspan.models.encoding import Texts
from unspan.models.forward import label_losses, per_token
from unspan.models.layers import hidden_states
from unspan.models.packing import micro_batches
from unspan.training.reference import Reference
from unspan.training.schedule import plan_steps
from unspan.training.settings import UnlearningSettings
from unspan.training.terms import Prediction, Term


@dataclass(frozen=True)
class Text:
    """One text under the model that is being trained. Each tensor has a row for each target."""

    place: int  # among the texts of its term
    losses: Tensor  # (targets,): −ln p of each token
    labels: Tensor  # (targets,): the tokens' ids
    _rows: Tensor
    _seen: Prediction

    @property
    def log_probs(self) -> Tensor:
        """(targets, vocabulary): the distribution that each token is predicted from."""
        return self._seen.log_probs[self._rows]

    def hidden(self, layer: int) -> Tensor:
        """(targets, hidden): a block's output at the position that predicts each token."""
        if layer not in self._seen.hidden:
            raise UnspanError(
                f"The objective reads block {layer} without asking for it. List it in "
                "`hidden_layers`, or in the `layers` of its term."
            )
        return self._seen.hidden[layer][self._rows]


@dataclass(frozen=True)
class ForgetText(Text):
    index: int  # in `Job.forget`
    weights: Tensor  # (targets,): its mask
    losses_before: Tensor  # (targets,): under the model before unlearning


@dataclass(frozen=True)
class Job:
    """The model is still as it was before unlearning while an objective prepares."""

    model: PreTrainedModel
    forget: Texts
    masks: Sequence[Sequence[float]]  # for each forget text, a weight for each target
    retain: Texts
    settings: UnlearningSettings
    seed: int
    background: Background = field(default_factory=Background)
    after_epoch: Callable[[int], None] | None = None  # it evaluates the model, if that is wanted
    open_files: ExitStack = field(default_factory=ExitStack)  # closed when training ends

    @cached_property
    def forget_losses(self) -> list[Tensor]:
        return self.losses(self.forget)

    def losses(self, texts: Sequence[Tokens]) -> list[Tensor]:
        """For each text, (targets,), on the CPU."""
        with autocast(self.model, self.settings.compute_dtype):
            return per_token(self.model, texts, label_losses, "reference losses")

    @torch.no_grad()
    def hidden_states(self, texts: Sequence[Tokens], layer: int) -> list[Tensor]:
        """For each text, (targets, hidden), on the CPU."""
        states: list[Tensor] = []
        for batch in micro_batches(self.model, texts):
            with (
                hidden_states(self.model, [layer], batch) as found,
                autocast(self.model, self.settings.compute_dtype),
            ):
                batch_logits(self.model, batch)
            states += found[layer][batch.predictor_of].cpu().split(batch.target_counts)
        return states

    def store(self) -> DiskTensors:
        """For tensors that wait on disk until a step needs them."""
        return self.open_files.enter_context(disk_tensors())

    def reference(self, texts: Sequence[Encoded]) -> Reference:
        """The model's present distributions on these texts."""
        reference = Reference(self.model, self.settings.compute_dtype, self.store())
        reference.read(texts)
        return reference

    def met(self, choose: Callable[[int, list[int]], Sequence[Encoded]]) -> list[Encoded]:
        """The texts that reach this process, if a term has those that `choose` gives each step."""
        steps = plan_steps(len(self.forget), self.settings, self.seed)
        shares = (processes.share(choose(step.epoch, step.indices)) for step in steps)
        return list({text.key: text for share in shares for text in share}.values())

    def paired(self, epoch: int, indices: Sequence[int]) -> list[Encoded]:
        """A step's retain texts."""
        return [self.retain[index] for index in self.partners(epoch, indices)]

    def masked(self, indices: Sequence[int]) -> list[int]:
        """Those of a step's forget texts in which the mask selects a token."""
        return [index for index in indices if any(self.masks[index])]

    def partners(self, epoch: int, indices: Sequence[int]) -> list[int]:
        """For each of a step's forget texts, the index of the retain text that goes with it."""
        return [partner(self.forget[i].key, epoch, len(self.retain), self.seed) for i in indices]

    def term(
        self,
        name: str,
        texts: Sequence[Tokens],
        loss: Callable[..., Tensor],
        divisor: float,
        layers: Sequence[int] = (),
        together: int = 1,
    ) -> Term:
        """The sum of `loss` over the texts, divided by `divisor`.

        `loss` is given a `Text`, or, with `together`, that many in a row as its arguments.
        """

        def total(seen: Prediction) -> Tensor:
            counts = list(map(len, seen.losses))
            parts = seen.texts, seen.losses, seen.labels.split(counts)
            rows = zip(*parts, seen.predictor_of.split(counts), strict=True)
            found = [Text(*row, seen) for row in rows]
            groups = (found[first : first + together] for first in range(0, len(found), together))
            return torch.stack([loss(*group) for group in groups]).sum() / divisor

        return Term(name, texts, total, layers, together)

    def forget_terms(
        self,
        loss: Callable[[ForgetText], Tensor],
        divisor: Callable[[list[Sequence[float]]], float],
        layers: Sequence[int] = (),
    ) -> Callable[[int, list[int]], list[Term]]:
        """A `term` over each step's masked forget texts. `divisor` is given their masks."""
        before, on = self.forget_losses, self.model.device

        def terms(_: int, indices: list[int]) -> list[Term]:
            chosen = self.masked(indices)

            def with_mask(text: Text) -> Tensor:
                index = chosen[text.place]
                weights = to_device(self.masks[index], on).to(text.losses.dtype)
                earlier = to_device(before[index], on)
                known = ForgetText(
                    **vars(text), index=index, weights=weights, losses_before=earlier
                )
                return loss(known)

            texts, masks = [self.forget[i] for i in chosen], [self.masks[i] for i in chosen]
            return [self.term("forget", texts, with_mask, divisor(masks), layers)]

        return terms


def partner(key: str, epoch: int, retain_count: int, seed: int) -> int:
    """It depends on nothing else, so no batch size or order changes the pairs."""
    return int(generator("partner", seed, epoch, key).integers(retain_count))
