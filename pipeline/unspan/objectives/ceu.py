"""CE-U (Yang 2025): cross-entropy to the model's present distribution without the true token."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar

from pydantic import NonNegativeInt

from unspan.objectives.base import TokenObjective

if TYPE_CHECKING:
    from torch import Tensor

    from unspan.models.footprint import Footprint
    from unspan.training.job import ForgetText, Job
    from unspan.training.terms import StepTerms


class Ceu(TokenObjective, name="ceu"):
    skip: NonNegativeInt = 1  # a text's first tokens, unless the mask selects no other

    usual_retain: ClassVar[str] = "none"

    def prepare(self, job: Job) -> StepTerms:
        masks = [[w * (place >= self.skip) for place, w in enumerate(own)] for own in job.masks]
        masks = [new if any(new) else [*old] for new, old in zip(masks, job.masks, strict=True)]
        return super().prepare(replace(job, masks=masks))

    def loss(self, text: ForgetText) -> Tensor:
        now = text.log_probs
        goal = now.detach().scatter(1, text.labels[:, None], -math.inf).softmax(-1)
        return -(text.weights * (goal * now).sum(1)).sum()

    def memory(self, size: Footprint) -> float:
        return 2 * size.logits * size.targets
