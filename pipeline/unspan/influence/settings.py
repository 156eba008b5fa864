"""The `influence` block, and the entries of `scorers`."""

from typing import Literal

from pydantic import PositiveFloat

from unspan.core.settings import Dtype, Settings

Layers = Literal["mlp", "all"]


class InfluenceSettings(Settings):
    layers: Layers = "mlp"
    compute_dtype: Dtype = "float32"


class ScorerSettings(Settings):
    method: Literal["influence"]
    damping: PositiveFloat = 0.1
