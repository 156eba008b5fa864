"""The interface of an objective. docs/extending.md has an example.

Every stage reads params.yaml, and so loads every objective. A file in this folder therefore
imports torch inside its functions, which spares the stages that need none several seconds.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar, Literal

from unspan.core.history import History
from unspan.core.methods import Method

if TYPE_CHECKING:
    from torch import Tensor

    from unspan.models.footprint import Footprint
    from unspan.training.job import ForgetText, Job
    from unspan.training.snapshots import Snapshots
    from unspan.training.terms import RetainTerm, StepTerms


class Objective(Method, key="objective"):
    """Most objectives define only `loss`. One with further texts or terms overrides `prepare`.

    An instance cannot be changed, so `prepare` keeps what it computes in local variables.
    The run adds its own retain term, unless it has `retain: none`.
    """

    # The setting to raise when a run has finished and facts still leak. By default, `epochs`.
    strength: ClassVar[str | None] = None
    # It defines `train`, and takes none of the settings of the optimizer and the retain term.
    trains_itself: ClassVar[bool] = False
    # The `retain` of a run that names none, in place of the one in the block `unlearn`.
    usual_retain: ClassVar[str | None] = None

    def loss(self, text: ForgetText) -> Tensor:
        """One forget text's share of the step's sum."""
        raise NotImplementedError

    def divisor(self, masks: Sequence[Sequence[float]]) -> float:
        """What turns the step's sum into a mean, given the masks of its texts."""
        return len(masks)

    def hidden_layers(self) -> Sequence[int]:
        """The blocks whose hidden states `loss` reads."""
        return ()

    def prepare(self, job: Job) -> StepTerms:
        """Called once, before training. The function that it returns gives each step's terms."""
        return job.forget_terms(self.loss, self.divisor, self.hidden_layers())

    def retain_term(self, job: Job) -> RetainTerm:
        """For a run with `retain: own`. Called once, before training."""
        raise NotImplementedError

    def factors(self) -> Callable[[History], Mapping[str, float]] | None:
        """For terms whose weights change: from the losses so far to a factor for each, by name."""
        return None

    def train(self, job: Job, snapshots: Snapshots) -> History:
        """In place of the usual loop. It changes `job.model`, and returns each step's losses."""
        raise NotImplementedError

    def is_done(self, epoch: History) -> bool | None:
        """Whether training has gone far enough, given the losses of an epoch's steps.

        None means that the objective sets no goal, and trains for all its epochs.
        """
        return None

    def memory(self, size: Footprint) -> float:
        """The bytes that its terms hold beyond the model's own passes."""
        return 0

    @classmethod
    def training_defaults(cls, lr: float, epochs: int) -> dict[str, float]:
        """Its own training settings for a user's model, given those that suit most objectives."""
        return {"lr": lr, "epochs": epochs}

    @classmethod
    def undefined_parts(cls) -> list[str]:
        if cls.trains_itself:
            return super().undefined_parts() + ["train"] * (cls.train is Objective.train)
        idle = cls.loss is Objective.loss and cls.prepare is Objective.prepare
        return super().undefined_parts() + ["loss or prepare"] * idle


class TokenObjective(Objective):
    """An objective whose `loss` is a weighted sum over tokens."""

    reduction: Literal["mean", "sum"] = "mean"

    def divisor(self, masks: Sequence[Sequence[float]]) -> float:
        return sum(map(sum, masks)) if self.reduction == "mean" else len(masks)
