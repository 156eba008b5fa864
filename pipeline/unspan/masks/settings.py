"""The entries of `selectors`, which vote, and of `baselines`, which do not."""

from typing import Literal

from unspan.core.settings import Settings
from unspan.spans.settings import Tau, Weighting


class SelectorSettings(Settings):
    scorer: str
    tau: Tau | None = None
    weighting: Weighting | None = None


class BaselineSettings(Settings):
    method: Literal["all"]
