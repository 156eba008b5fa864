"""The interfaces of a mask and of a scorer. docs/extending.md has an example.

Every stage reads params.yaml, and so loads every mask and scorer. Their files therefore import
torch inside their functions, which spares the stages that need none several seconds.
"""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

from unspan.core.errors import UnspanError
from unspan.core.methods import Method
from unspan.core.tokens import TokenValues, uniform_mask

if TYPE_CHECKING:
    from transformers import PreTrainedModel

    from unspan.masks.inputs import MaskInputs
    from unspan.models.encoding import Encoder
    from unspan.models.footprint import Footprint
    from unspan.models.layers import Group


class Mask(Method, key="method"):
    """An entry of `baselines`."""

    # Such a mask is computed only if a run or report.masks names it.
    runs_model: ClassVar[bool] = True

    @abstractmethod
    def weights(self, inputs: MaskInputs) -> Sequence[TokenValues]:
        """For each forget example, a weight from 0 to 1 for each of its target tokens."""

    def encoders(self, target: Encoder) -> Sequence[Encoder]:
        """Those of any further models that read the texts, for `unspan check` to try."""
        return ()


class Scorer(Method, key="method"):
    """An entry of `scorers`."""

    @abstractmethod
    def scores(self, inputs: MaskInputs) -> Sequence[TokenValues]:
        """For each forget example, a score for each target token. A fact's should be high."""

    def samples_spans(self) -> bool:
        """Whether the model proposes the span around each anchor. If not, that is its word."""
        return True

    def memory(self, size: Footprint, model: PreTrainedModel, groups: Sequence[Group]) -> float:
        """Its peak in bytes, from a model without weights and the layers of `influence.layers`."""
        return size.resting + size.forward_pass()


def compute_mask(mask: Mask, inputs: MaskInputs) -> Sequence[TokenValues]:
    return _checked(mask.weights(inputs), inputs, 0, 1)


def compute_scores(scorer: Scorer, inputs: MaskInputs) -> Sequence[TokenValues]:
    return _checked(scorer.scores(inputs), inputs, -math.inf, math.inf)


def _checked(
    rows: Sequence[TokenValues], inputs: MaskInputs, low: float, high: float
) -> Sequence[TokenValues]:
    def shape(row: object) -> object:
        return isinstance(row, TokenValues) and (row.example_id, row.ranges, len(row.values))

    if list(map(shape, rows)) != list(map(shape, uniform_mask(inputs.forget, 0))):
        raise UnspanError(
            f"{inputs.name} does not give one number for each forget token. Build its result with "
            "`inputs.forget.with_values` or `inputs.forget.covering`."
        )
    for row in rows:
        if odd := [x for x in row.values if not (math.isfinite(x) and low <= x <= high)]:
            raise UnspanError(
                f"{inputs.name} gives {odd[0]} in {row.example_id}. A score must be finite, and a "
                "weight must be from 0 to 1."
            )
    return rows
