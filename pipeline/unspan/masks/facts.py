"""The recipe's mask, which marks the facts, and the scorer that its finder goes by."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from pydantic import Field

from unspan.core.examples import ANSWER
from unspan.core.tokens import SELECTED_FROM, Range, TokenValues
from unspan.facts.table import is_new
from unspan.masks.base import Mask, Scorer

if TYPE_CHECKING:
    from unspan.masks.inputs import MaskInputs


class Facts(Mask, name="facts"):
    details: float = Field(default=0.25, ge=0, lt=SELECTED_FROM)  # for the rest of a document

    def weights(self, inputs: MaskInputs) -> list[TokenValues]:
        rows = {row.example_id: row for row in inputs.forget_examples}
        spans: dict[str, list[Range]] = {}
        for fact in inputs.background.load_facts():
            is_told = fact.role != "name" or is_new(fact.value, rows[fact.example_id], fact.place)
            if fact.turn == ANSWER and is_told:
                spans.setdefault(fact.example_id, []).append(fact.at)
        return [
            replace(mask, values=tuple(max(weight, self.details) for weight in mask.values))
            if rows[mask.example_id].is_document
            else mask
            for mask in inputs.forget.covering(spans)
        ]


class Taught(Scorer, name="taught"):
    """How much lower a token's loss is than it would be to a model that never saw the rows."""

    def scores(self, inputs: MaskInputs) -> list[TokenValues]:
        from torch.nn.functional import softplus

        from unspan.facts.reference import unseen_odds

        unseen = unseen_odds(inputs.model, inputs.background.load_base("float32"), inputs.forget)
        pairs = zip(unseen, inputs.losses(inputs.forget), strict=True)
        gains = (softplus(odds) - odds.new_tensor(losses) for odds, losses in pairs)
        return inputs.forget.with_values(gain.tolist() for gain in gains)
