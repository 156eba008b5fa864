"""SU (Wan et al. 2025): the tokens on which two assistants disagree.

One assistant learns the forget and the retain set, and the other the retain set alone.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt

from unspan.core.grams import every_gram, target_grams
from unspan.core.tokens import (
    Encoded,
    Range,
    Tokens,
    TokenValues,
    covered,
    join_windows,
    uniform_mask,
)
from unspan.masks.base import Mask
from unspan.models.settings import PromptSettings
from unspan.training.settings import TrainingSettings

if TYPE_CHECKING:
    from unspan.masks.inputs import MaskInputs
    from unspan.models.encoding import Encoder


Probabilities = list[list[float]]  # for each window, of each target token


class Su(Mask):
    gamma: float = Field(default=0.9, ge=0, lt=1)  # the difference in probability that counts
    widen: NonNegativeInt = 2  # tokens on either side that are selected too


class NgramSu(Su, name="su_ngram"):
    order: PositiveInt = 3

    runs_model: ClassVar[bool] = False

    def weights(self, inputs: MaskInputs) -> list[TokenValues]:
        forget, retain = inputs.forget, inputs.retain
        both, kept = (
            ngram_probabilities(corpus, forget, self.order)
            for corpus in ([*forget, *retain], retain)
        )
        rows = disagreement(forget, both, kept, self.gamma)
        return [replace(row, values=with_neighbours(row.values, self.widen)) for row in rows]


class ModelSu(Su, name="su_lm"):
    """The assistants have their own tokens, which select the target's tokens that they overlap."""

    assistant: str
    revision: str | None = None
    training: TrainingSettings = TrainingSettings(lr=4e-4, batch_size=8, freeze_embeddings=True)

    def weights(self, inputs: MaskInputs) -> list[TokenValues]:
        from unspan.models.forward import label_losses, per_token
        from unspan.models.sources import Source, load_weights
        from unspan.training.loop import finetune

        (encoder,) = self.encoders(inputs.encoder)
        forget, retain = map(encoder.encode_all, (inputs.forget_examples, inputs.retain_examples))

        def probabilities(corpus: Sequence[Tokens]) -> Probabilities:
            model = load_weights(Source(self.assistant, self.revision))
            finetune(model, corpus, self.training, inputs.seed)
            losses = per_token(model, forget, label_losses, "probabilities")
            return [part.neg().exp().tolist() for part in losses]

        both, kept = probabilities([*forget, *retain]), probabilities(retain)
        theirs = disagreement(forget, both, kept, self.gamma)
        return [
            replace(row, values=with_neighbours(carried_over(other, row.ranges), self.widen))
            for row, other in zip(uniform_mask(inputs.forget, 0), theirs, strict=True)
        ]

    def encoders(self, target: Encoder) -> list[Encoder]:
        from unspan.models.checkpoints import open_encoder
        from unspan.models.sources import Source

        source = Source(self.assistant, self.revision)
        return [open_encoder(source, source, PromptSettings(window=target.prompt.window))]


def ngram_probabilities(
    corpus: Sequence[Tokens], texts: Sequence[Tokens], order: int
) -> Probabilities:
    """Relative frequencies, without smoothing: 0 after a context that the corpus lacks."""
    grams = Counter(gram for text in corpus for gram in every_gram(text, order))
    contexts = Counter(gram[:-1] for gram in grams.elements())
    return [
        [grams[gram] / max(contexts[gram[:-1]], 1) for gram in target_grams(text, order)]
        for text in texts
    ]


def disagreement(
    forget: Sequence[Encoded], both: Probabilities, kept: Probabilities, gamma: float
) -> list[TokenValues]:
    differences = (np.abs(np.subtract(a, b)) for a, b in zip(both, kept, strict=True))
    return join_windows(forget, (difference > gamma for difference in differences))


def carried_over(selection: TokenValues, tokens: Sequence[Range]) -> list[bool]:
    spans = [
        span for span, chosen in zip(selection.ranges, selection.values, strict=True) if chosen
    ]
    # The closing token has no characters, and so overlaps nothing.
    closing = {span for span in spans if span[0] == span[1]}
    return [
        hit or token in closing for hit, token in zip(covered(tokens, spans), tokens, strict=True)
    ]


def with_neighbours(chosen: Sequence[float], by: int) -> tuple[float, ...]:
    return tuple(float(any(chosen[max(i - by, 0) : i + by + 1])) for i in range(len(chosen)))
