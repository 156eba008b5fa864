"""The entries of `selectors`."""

from unspan.core.settings import Settings
from unspan.spans.settings import Tau, Weighting


class SelectorSettings(Settings):
    scorer: str
    tau: Tau | None = None
    weighting: Weighting | None = None
