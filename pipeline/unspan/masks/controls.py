"""Masks to compare others with: every token, a random share, and the least certain share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, ClassVar

import numpy as np
from pydantic import Field

from unspan.core.seeds import generator
from unspan.core.tokens import TokenValues, uniform_mask
from unspan.masks.base import Mask

if TYPE_CHECKING:
    from torch import Tensor

    from unspan.masks.inputs import MaskInputs
    from unspan.models.batches import Batch

Share = Annotated[float, Field(gt=0, le=1)]  # of each text's tokens


class AllTokens(Mask, name="all"):
    runs_model: ClassVar[bool] = False

    def weights(self, inputs: MaskInputs) -> list[TokenValues]:
        return uniform_mask(inputs.forget, 1)


class Random(Mask, name="random"):
    share: Share = 0.3

    runs_model: ClassVar[bool] = False

    def weights(self, inputs: MaskInputs) -> list[TokenValues]:
        mask = []
        for row in uniform_mask(inputs.forget, 0):
            draws = generator("random mask", inputs.seed, row.example_id).random(len(row.ranges))
            mask.append(replace(row, values=top_share(draws.tolist(), self.share)))
        return mask


class Entropy(Mask, name="entropy"):
    share: Share = 0.3

    def weights(self, inputs: MaskInputs) -> list[TokenValues]:
        from unspan.models.forward import per_token

        found = per_token(inputs.model, inputs.forget, entropies, "entropies")
        rows = inputs.forget.with_values(part.tolist() for part in found)
        return [replace(row, values=top_share(row.values, self.share)) for row in rows]


def entropies(logits: Tensor, batch: Batch) -> Tensor:
    """(targets,): of the distribution that each target is predicted from."""
    log_probabilities = logits.log_softmax(-1)
    return -(log_probabilities.exp() * log_probabilities).sum(-1)[batch.predictor_of]


def top_share(values: Sequence[float], share: float) -> tuple[float, ...]:
    """Ones on the largest values: the nearest whole number of them, and at least one."""
    count = max(1, int(share * len(values) + 0.5))
    chosen = set(np.argsort(np.negative(values), kind="stable")[:count].tolist())
    return tuple(float(position in chosen) for position in range(len(values)))
