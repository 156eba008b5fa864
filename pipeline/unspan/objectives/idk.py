"""Teach the model to say that it does not know (Maini et al. 2024)."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from unspan.core.errors import UnspanError
from unspan.objectives.base import Objective
from unspan.objectives.preference import Choices, Preference, drawn, encoded_answers

if TYPE_CHECKING:
    from unspan.training.job import Job
    from unspan.training.terms import StepTerms, Term

REFUSALS = [
    "That is not something I know about.",
    "I have nothing reliable to say on that.",
    "Sorry, I cannot tell you.",
    "No answer to that comes to mind.",
    "You would have to look that up elsewhere.",
    "I have never learned that.",
    "Anything I said on that would be a guess.",
    "I am afraid that I do not have those details.",
]

Refusals = Annotated[list[Annotated[str, Field(pattern=r"\S")]], Field(min_length=1)]


class IdkDpo(Preference, name="idk_dpo"):
    refusals: Refusals = REFUSALS

    def choices(self, job: Job) -> Choices:
        return _to_each_question(job, self.refusals)


class IdkNll(Objective, name="idk_nll"):
    """It never reads the true answer, so the mask only chooses the rows."""

    refusals: Refusals = REFUSALS

    def prepare(self, job: Job) -> StepTerms:
        from unspan.training.terms import nll_term

        choices = _to_each_question(job, self.refusals)

        def terms(epoch: int, indices: list[int]) -> list[Term]:
            asked = [index for index in job.masked(indices) if choices[index]]
            return [nll_term("forget", [drawn(job, choices, epoch, index) for index in asked])]

        return terms


def _to_each_question(job: Job, refusals: list[str]) -> Choices:
    questions = [row.example_id for row in job.forget.examples if not row.is_document]
    if not questions:
        raise UnspanError(
            "The forget texts are documents, and a refusal needs a question. "
            "Use another objective, such as `npo`."
        )
    return encoded_answers(job, dict.fromkeys(questions, refusals))
