"""Direct preference optimization (DPO): another answer is to gain what the true one loses."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from pydantic import PositiveFloat

from unspan.core.seeds import generator
from unspan.objectives.base import Objective
from unspan.objectives.npo import npo_loss

if TYPE_CHECKING:
    from torch import Tensor

    from unspan.core.tokens import Encoded
    from unspan.training.job import Job, Text
    from unspan.training.terms import StepTerms, Term

# For each forget text, the answers to prefer. A document has none.
Choices = list[list["Encoded"]]


class Preference(Objective):
    """The mask weighs the true answer's tokens. A text with no answer to prefer gets NPO."""

    beta: PositiveFloat = 0.1

    def choices(self, job: Job) -> Choices:
        raise NotImplementedError

    def prepare(self, job: Job) -> StepTerms:
        choices, true_before = self.choices(job), job.forget_losses
        others = [text for own in choices for text in own]
        before = {
            text: float(row.sum()) for text, row in zip(others, job.losses(others), strict=True)
        }

        def rise(index: int, text: Text) -> Tensor:
            weights = text.losses.new_tensor(job.masks[index])
            return (weights * (text.losses - true_before[index].to(text.losses))).sum()

        def terms(epoch: int, indices: list[int]) -> list[Term]:
            chosen = job.masked(indices)
            paired, alone = (
                [i for i in chosen if bool(choices[i]) == has] for has in (True, False)
            )
            pairs = [t for i in paired for t in (job.forget[i], drawn(job, choices, epoch, i))]

            def of_pair(true: Text, other: Text) -> Tensor:
                other_rise = other.losses.sum() - before[pairs[other.place]]
                return npo_loss(rise(paired[true.place // 2], true) - other_rise, self.beta)

            def of_one(true: Text) -> Tensor:
                return npo_loss(rise(alone[true.place], true), self.beta)

            return [
                job.term("forget", pairs, of_pair, len(chosen), together=2),
                job.term("forget", [job.forget[i] for i in alone], of_one, len(chosen)),
            ]

        return terms


def drawn(job: Job, choices: Choices, epoch: int, index: int) -> Encoded:
    """A forget text's choice in one epoch."""
    draw = generator("preferred", job.seed, epoch, job.forget[index].key)
    return choices[index][int(draw.integers(len(choices[index])))]


def encoded_answers(job: Job, answers: dict[str, list[str]]) -> Choices:
    """From the answers to each question, by its id."""
    rows, encode = {row.example_id: row for row in job.forget.examples}, job.forget.encoder.encode
    return [
        [encode(replace(rows[name], text=answer)) for answer in answers.get(name, ())]
        for name in (text.example_id for text in job.forget)
    ]
