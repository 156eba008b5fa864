"""The odds that a model would have against each token of a text, had it never seen that text.

Without its small weights a model loses most of what it has by heart, and keeps much of its sense
of language. It then underrates what it could copy, from the same text or from one that it keeps.
docs/recipe.md says how the constants were fitted.
"""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial

import numpy as np
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import linear, softplus
from transformers import PreTrainedModel

from unspan.core.grams import grams, new_grams, target_grams
from unspan.core.tokens import Tokens
from unspan.models.forward import label_odds, per_token
from unspan.models.layers import Layer, find_layers

BY_HEART = 1.0  # a text with a lower mean loss is recited
SMALL = 0.75  # of a matrix's deviation. About half of its weights are smaller
FURTHER, TRIES = 1.15, 12
FARTHEST = 15.0  # bounds the odds of a model that breaks down without them
SHIFT = 1.5
OWN = 5.0  # comes off if the token is earlier in its text, and again if the last two are
KEPT = 4.0  # comes off if the last two tokens are in a kept text, and again if three are


def unseen_odds(
    model: PreTrainedModel, texts: Sequence[Tokens], kept: Sequence[Tokens]
) -> list[NDArray[np.float64]]:
    """For each text, (targets,)."""
    known = grams(kept, 2) | grams(kept, 3)
    found = []
    for text, odds in zip(texts, blinded_odds(model, texts), strict=True):
        own = sum(~new_grams([text], set(), size) for size in (1, 2))
        shared = sum(
            np.array([run in known for run in target_grams(text, size)]) for size in (2, 3)
        )
        blinded = odds.double().numpy().clip(-FARTHEST, FARTHEST)
        found.append(blinded + SHIFT - OWN * own - KEPT * shared)
    return found


def blinded_odds(model: PreTrainedModel, texts: Sequence[Tokens]) -> list[Tensor]:
    """Without the MLPs' small weights, and without more for a text that is still recited."""
    found: dict[int, Tensor] = {}
    left = list(range(len(texts)))
    for share in SMALL * FURTHER ** np.arange(TRIES):
        rows = _without_small(model, [texts[place] for place in left], float(share))
        found |= dict(zip(left, rows, strict=True))
        left = [place for place in left if softplus(found[place]).mean() < BY_HEART]
    return [found[place] for place in range(len(texts))]


def _without_small(model: PreTrainedModel, texts: Sequence[Tokens], share: float) -> list[Tensor]:
    """One matrix at a time is copied, and the model stays as it is."""

    def pruned(layer: Layer, _: nn.Module, given: tuple[Tensor, ...], __: Tensor) -> Tensor:
        large = layer.matrix * (layer.matrix.abs() > share * layer.matrix.std())
        return linear(given[0], large, layer.module.bias)

    with ExitStack() as hooks:
        for layer in find_layers(model, "mlp"):
            hooks.enter_context(layer.module.register_forward_hook(partial(pruned, layer)))
        return per_token(model, texts, label_odds, "blinded")
