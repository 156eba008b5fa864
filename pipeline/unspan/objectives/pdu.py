"""PDU (Entesari et al. 2025): flatten the logits, while the retain term must stay under a limit."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from pydantic import NonNegativeFloat, NonNegativeInt

from unspan.core.history import History
from unspan.objectives.base import TokenObjective

if TYPE_CHECKING:
    from torch import Tensor

    from unspan.models.footprint import Footprint
    from unspan.training.job import ForgetText

SLACK = 0.1  # without a limit, the retain term may rise by this much from the first step's


class Pdu(TokenObjective, name="pdu"):
    limit: NonNegativeFloat | None = None  # the paper's ε
    dual_lr: NonNegativeFloat = 1.0  # η
    wait: NonNegativeInt = 1  # epochs before λ starts to move

    def loss(self, text: ForgetText) -> Tensor:
        # Log-probabilities differ from logits by a shift, which cancels.
        scores = text.log_probs
        return (text.weights * (scores.amax(1) - scores.mean(1)).square()).sum()

    def factors(self) -> Callable[[History], dict[str, float]]:
        return lambda history: {"retain": self.multiplier(history)}

    def multiplier(self, history: History) -> float:
        """λ. It follows from the log alone, so a stage that was stopped finds the same one."""
        steps, value = [step for step in history if "retain" in step], 1.0
        for step in (step for step in steps if step["epoch"] >= self.wait):
            limit = steps[0]["retain"] + SLACK if self.limit is None else self.limit
            value = max(0.0, value + self.dual_lr * (step["retain"] - limit))
        return value

    def memory(self, size: Footprint) -> float:
        return size.logits * size.targets
