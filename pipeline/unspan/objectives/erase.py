"""The recipe's objective. The package `recipe` does its work."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from unspan.core.history import History
from unspan.objectives.base import Objective

if TYPE_CHECKING:
    from unspan.training.job import Job
    from unspan.training.snapshots import Snapshots


class Erase(Objective, name="erase"):
    depth: PositiveFloat = 1.0  # multiplies the odds that it wants against each fact
    rounds: PositiveInt = 3  # at most: it stops once it finds nothing wrong
    answer: Literal["invented", "refusal"] = "refusal"
    refusal: str = Field(default="I don't have that information.", pattern=r"\S")
    strangers: bool = False  # they are refused too, which needs everybody else in the retain rows

    strength: ClassVar[str] = "depth"
    trains_itself: ClassVar[bool] = True

    def train(self, job: Job, snapshots: Snapshots) -> History:
        from unspan.recipe.erasing import erase

        refusal = self.refusal if self.answer == "refusal" else ""
        return erase(job, snapshots, self.depth, self.rounds, refusal, self.strangers)

    def is_done(self, epoch: History) -> bool:
        return not epoch[-1]["faults"]
