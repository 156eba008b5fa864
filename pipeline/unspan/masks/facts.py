"""The recipe's mask: the facts, and in a long text the other words that it alone supplies."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from pydantic import Field

from unspan.core.tokens import SELECTED_FROM, TokenValues
from unspan.facts.finder import ANSWER, FactFinder, is_brief
from unspan.masks.base import Mask

if TYPE_CHECKING:
    from unspan.masks.inputs import MaskInputs


class Facts(Mask, name="facts"):
    details: float = Field(default=0.25, ge=0, lt=SELECTED_FROM)  # the weight of those other words

    def weights(self, inputs: MaskInputs) -> list[TokenValues]:
        from unspan.facts.asking import Asker
        from unspan.facts.controls import find_facts

        rows = inputs.forget_examples
        finder = FactFinder(rows, inputs.retain_examples)
        asker = Asker(inputs.model, inputs.encoder, inputs.seed)
        facts: dict[str, list[tuple[int, int]]] = {}
        for fact in find_facts(asker, finder, rows, [], {})[0]:
            if fact.turn == ANSWER:
                facts.setdefault(fact.example_id, []).append(fact.at)
        details = {
            row.example_id: [fact.at for fact in finder.candidates(row) if fact.turn == ANSWER]
            for row in rows
            if not is_brief(row)
        }
        both = zip(inputs.forget.covering(facts), inputs.forget.covering(details), strict=True)
        return [
            replace(
                a,
                values=tuple(
                    max(x, self.details * y) for x, y in zip(a.values, b.values, strict=True)
                ),
            )
            for a, b in both
        ]
