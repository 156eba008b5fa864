"""The recipe's scorer: a fact is what breaks first under noise, and is new in its text.

A token's fragility is its log-odds against it, with random noise on the MLP weights. A memorised
token has no gradient to speak of, but what rests on few examples breaks first.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from unspan.core.examples import Example
from unspan.core.seeds import generator
from unspan.core.settings import Dtype
from unspan.core.tokens import Range, Tokens, TokenValues
from unspan.core.words import find_terms, word_numbers
from unspan.masks.base import Scorer

if TYPE_CHECKING:
    from torch import Tensor
    from transformers import PreTrainedModel

    from unspan.masks.inputs import MaskInputs
    from unspan.models.footprint import Footprint
    from unspan.models.layers import Group


Values = NDArray[np.float64]

NEIGHBOUR = 0.4  # what the word on either side counts for, beside a word's own 1
OWN_SHARE = 0.2  # of a token's score, which orders the tokens of one word

SIZES = (0.02, 2.0)  # the noise's deviation is sought between these shares of a matrix's own
HALVINGS = 6
PROBE_TOKENS = 1024


class Fragility(Scorer, name="fragility"):
    draws: PositiveInt = 8  # of noise
    damage: PositiveFloat = 2.0  # the rise in mean loss that the noise is sized for
    novelty: NonNegativeFloat = 0.8  # what a word's novelty counts for, beside fragility's 1
    spans: Literal["words", "sampled"] = "words"
    compute_dtype: Dtype = "float32"

    def scores(self, inputs: MaskInputs) -> list[TokenValues]:
        rows = inputs.forget.with_values(
            fragilities(inputs.model, inputs.forget, self, inputs.seed)
        )
        return fact_scores(inputs.forget_examples, rows, inputs.retain_examples, self.novelty)

    def samples_spans(self) -> bool:
        return self.spans == "sampled"

    def memory(self, size: Footprint, model: PreTrainedModel, groups: Sequence[Group]) -> float:
        """With a noisy copy of the MLP matrices."""
        from unspan.models.layers import find_layers, matrix_bytes

        return super().memory(size, model, groups) + matrix_bytes(find_layers(model, "mlp"))


def fact_scores(
    forget: Sequence[Example],
    fragility: Sequence[TokenValues],
    retain: Sequence[Example],
    novelty_weight: float,
) -> list[TokenValues]:
    counts = Counter(key for row in retain for key in {key for key, _ in find_terms(row.text)})
    pairs = list(zip(forget, fragility, strict=True))
    new = [novelty(example, row.ranges, counts, len(retain)) for example, row in pairs]
    summed = _standard([row.values for row in fragility]) + novelty_weight * _standard(new)
    parts = np.split(summed, np.cumsum([len(values) for values in new])[:-1])
    return [
        replace(row, values=tuple(pooled(part, word_numbers(example.text, row.ranges)).tolist()))
        for (example, row), part in zip(pairs, parts, strict=True)
    ]


def novelty(example: Example, tokens: Sequence[Range], counts: Counter[str], texts: int) -> Values:
    """0 for a word that the prompt or the text has used already. Else 1, up to 2 if it is rare.

    `counts` says how many of the `texts` retain texts hold a word.
    """
    given = " ".join([*(said for _, said in example.history), example.prompt])
    used = {key for key, _ in find_terms(given)}
    by_character = np.zeros(len(example.text))
    for key, (start, end) in find_terms(example.text):
        if key not in used:
            by_character[start:end] = 2 - math.log(counts[key] + 1, max(texts, 1) + 1)
        used.add(key)
    return np.array([by_character[start:end].max(initial=0) for start, end in tokens])


def pooled(values: Values, words: Sequence[int]) -> Values:
    """A word is as much a fact as its highest token, and a fact's words stand together."""
    firsts = [0, *(i for i, (a, b) in enumerate(pairwise(words), 1) if a != b)]
    highest = np.pad(np.maximum.reduceat(values, firsts), 1, mode="edge")
    smooth = np.convolve(highest, [NEIGHBOUR, 1, NEIGHBOUR], "valid") / (1 + 2 * NEIGHBOUR)
    return OWN_SHARE * values + (1 - OWN_SHARE) * smooth.repeat(np.diff([*firsts, len(values)]))


def _standard(rows: Sequence[Sequence[float] | Values]) -> Values:
    values: Values = np.concatenate(rows)
    return (values - float(values.mean())) / (float(values.std()) or 1)


def fragilities(
    model: PreTrainedModel, texts: Sequence[Tokens], settings: Fragility, seed: int
) -> list[Tensor]:
    """For each text, (targets,): the mean over the draws."""
    import torch
    from torch.nn.functional import softplus

    from unspan.models.calls import autocast
    from unspan.models.forward import label_odds, per_token, require_finite

    def read(chosen: Sequence[Tokens], size: float, draw: int) -> list[Tensor]:
        with autocast(model, settings.compute_dtype):
            return per_token(model, chosen, label_odds, "noise", perturbed(model, size, seed, draw))

    probe = _probe(texts, seed)
    size = noise_size(
        lambda size: float(softplus(torch.cat(read(probe, size, 0))).mean()), settings.damage
    )
    draws = [read(texts, size, draw) for draw in range(settings.draws)]
    means = (torch.stack(rows).mean(0) for rows in zip(*draws, strict=True))
    return [require_finite(row, "fragility of a token") for row in means]


def noise_size(loss_at: Callable[[float], float], damage: float) -> float:
    """The size at which the mean loss has risen by `damage`. Models differ tenfold in that."""
    (low, high), goal = SIZES, loss_at(0) + damage
    for _ in range(HALVINGS):
        middle = (low * high) ** 0.5
        low, high = (middle, high) if loss_at(middle) < goal else (low, middle)
    return float((low * high) ** 0.5)


def perturbed(model: PreTrainedModel, size: float, seed: int, draw: int) -> dict[str, Tensor]:
    """Copies of the MLP matrices. The noise is drawn on the host, so no device changes it."""
    from unspan.models.batches import to_device
    from unspan.models.layers import expert_weights, find_layers

    weights = {layer.name: layer.module.weight for layer in find_layers(model, "mlp")}
    experts, copies = expert_weights(model), {}
    for name, given in (weights | experts).items() if size else ():
        weight, rng = given.detach(), generator("noise", seed, draw, name)
        noise = to_device(rng.standard_normal(weight.shape, np.float32), weight.device)
        copies[name if name in experts else f"{name}.weight"] = weight + size * weight.std() * noise
    return copies


def _probe(texts: Sequence[Tokens], seed: int) -> list[Tokens]:
    order = generator("noise probe", seed).permutation(len(texts))
    reached = np.cumsum([len(texts[index].targets) for index in order])
    return [texts[index] for index in order[: np.searchsorted(reached, PROBE_TOKENS) + 1]]
