"""UNDIAL (Dong et al. 2025): distil the model's own distribution, with the true token lowered."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from pydantic import PositiveFloat

from unspan.objectives.base import TokenObjective

if TYPE_CHECKING:
    from torch import Tensor

    from unspan.models.footprint import Footprint
    from unspan.training.job import ForgetText, Job
    from unspan.training.terms import StepTerms


class Undial(TokenObjective, name="undial"):
    # The paper's β, under a name of its own: a `beta` in the block `unlearn` is meant for NPO.
    penalty: PositiveFloat = 10.0

    strength: ClassVar[str] = "penalty"
    usual_retain: ClassVar[str] = "none"

    def prepare(self, job: Job) -> StepTerms:
        met = job.met(lambda _, indices: [job.forget[index] for index in job.masked(indices)])
        reference = job.reference(met)

        def loss(text: ForgetText) -> Tensor:
            before = reference.log_probs([job.forget[text.index]])
            goal = before.scatter(1, text.labels[:, None], -self.penalty, reduce="add").softmax(-1)
            return -(text.weights * (goal * text.log_probs).sum(1)).sum()

        return job.forget_terms(loss, self.divisor)

    def memory(self, size: Footprint) -> float:
        from unspan.training.reference import reference_bytes

        return reference_bytes(size)
