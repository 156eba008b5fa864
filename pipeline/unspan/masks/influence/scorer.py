"""The settings of the paper's scorer, which is the only one that reads gradients and factors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from pydantic import PositiveFloat, model_validator

from unspan.core.errors import UnspanError
from unspan.core.settings import Dtype, Settings
from unspan.core.tokens import TokenValues
from unspan.masks.base import Scorer
from unspan.models.settings import Layers

if TYPE_CHECKING:
    from transformers import PreTrainedModel

    from unspan.masks.inputs import MaskInputs
    from unspan.models.footprint import Footprint
    from unspan.models.layers import Group


class InfluenceSettings(Settings):
    """The `influence` block, for the gradients and factors that all such scorers share."""

    layers: Layers = "mlp"
    compute_dtype: Dtype = "float32"

    @model_validator(mode="before")
    @classmethod
    def _migrate_fit(cls, block: Any) -> Any:
        """Params of release 0.1 may hold `fit`. The runs decide that now."""
        return {k: v for k, v in block.items() if k != "fit"} if isinstance(block, dict) else block


class Influence(Scorer, name="influence"):
    damping: PositiveFloat = 0.1  # times each layer's mean eigenvalue

    def scores(self, inputs: MaskInputs) -> list[TokenValues]:
        from unspan.masks.influence.scores import token_scores
        from unspan.models.kernels import unfused

        if inputs.find_direction is None:
            raise UnspanError(
                f"{inputs.name} needs gradients and factors. Only `method: influence` gets them."
            )
        direction, dtype = inputs.find_direction(inputs.model)
        with unfused(inputs.model):
            scores = token_scores(inputs.model, direction, inputs.forget, dtype)
        return inputs.forget.with_values(scores)

    def memory(self, size: Footprint, model: PreTrainedModel, groups: Sequence[Group]) -> float:
        from unspan.masks.influence.memory import scores_peak

        return scores_peak(size, groups)
