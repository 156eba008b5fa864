"""The `span` block."""

from typing import Annotated, Literal

from pydantic import AfterValidator, NonNegativeInt, PositiveFloat, PositiveInt

from unspan.core.settings import Dtype, Settings


def _a_share(tau: float) -> float:
    if not 0 < tau <= 1:
        raise ValueError(f"{tau} is outside (0, 1]; tau is a share of the samples, such as 0.8")
    return tau


Tau = Annotated[float, AfterValidator(_a_share)]
Weighting = Literal["binary", "soft", "anchors", "ranks"]
AnchorRule = Literal["rank", "standard", "none"]


class SamplerSettings(Settings):
    method: Literal["choose", "generate"] = "choose"
    temperature: PositiveFloat = 0.7
    words: NonNegativeInt = 5
    max_new_tokens: PositiveInt = 24
    dtype: Dtype = "float32"


class SpanSettings(Settings):
    anchors: AnchorRule
    k: PositiveInt
    sampler: SamplerSettings
    tau: Tau
    weighting: Weighting
