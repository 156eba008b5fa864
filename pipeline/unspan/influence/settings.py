"""The `influence` block, and an entry of `scorers` with `method: influence`."""

from typing import Literal

from pydantic import PositiveFloat

from unspan.core.settings import Dtype, Settings

Layers = Literal["mlp", "all"]


class InfluenceSettings(Settings):
    fit: bool = True
    layers: Layers = "mlp"
    compute_dtype: Dtype = "float32"


class ScorerSettings(Settings):
    method: Literal["influence"]
    damping: PositiveFloat = 0.1
