"""An entry of `scorers` with `method: fragility`."""

from typing import Literal

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from unspan.core.settings import Dtype, Settings


class FragilitySettings(Settings):
    method: Literal["fragility"]
    draws: PositiveInt = 8
    damage: PositiveFloat = 2.0
    novelty: NonNegativeFloat = 0.8
    spans: Literal["words", "sampled"] = "words"
    compute_dtype: Dtype = "float32"
