"""SU (Wan et al. 2025): the tokens on which two assistants disagree.

One assistant learns the forget and the retain set, and the other the retain set alone.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from unspan.baselines.settings import ModelSuSettings, NgramSuSettings
from unspan.core.examples import Example
from unspan.core.tokens import Encoded, Range, Tokens, TokenValues, covered, filled, join_windows
from unspan.models.checkpoints import open_encoder
from unspan.models.encoding import Encoder
from unspan.models.forward import label_losses, per_token
from unspan.models.settings import PromptSettings
from unspan.models.sources import Source, load_weights
from unspan.training.finetune import finetune

Probabilities = list[list[float]]  # for each window, of each target token


def ngram_mask(
    forget: Sequence[Encoded], retain: Sequence[Encoded], settings: NgramSuSettings
) -> list[TokenValues]:
    both, kept = (
        ngram_probabilities(corpus, forget, settings.order)
        for corpus in ([*forget, *retain], retain)
    )
    rows = disagreement(forget, both, kept, settings.gamma)
    return [replace(row, values=widened(row.values, settings.widen)) for row in rows]


def open_assistant(settings: ModelSuSettings, window: int) -> tuple[Source, Encoder]:
    source = Source(settings.assistant, settings.revision)
    return source, open_encoder(source, source, PromptSettings(window=window))


def model_mask(
    target: Encoder,
    forget: Sequence[Example],
    retain: Sequence[Example],
    settings: ModelSuSettings,
    seed: int,
) -> list[TokenValues]:
    """The assistants have their own tokens, which select the target's tokens that they overlap."""
    source, encoder = open_assistant(settings, target.prompt.window)
    forgotten, retained = encoder.encode_all(forget), encoder.encode_all(retain)

    def probabilities(corpus: Sequence[Tokens]) -> Probabilities:
        model = load_weights(source)
        finetune(model, corpus, settings.training, seed)
        losses = per_token(model, forgotten, label_losses, "probabilities")
        return [part.neg().exp().tolist() for part in losses]

    both, kept = probabilities([*forgotten, *retained]), probabilities(retained)
    theirs = disagreement(forgotten, both, kept, settings.gamma)
    return [
        replace(row, values=widened(carried_over(other, row.ranges), settings.widen))
        for row, other in zip(filled(target.encode_all(forget), 0), theirs, strict=True)
    ]


def ngram_probabilities(
    corpus: Sequence[Tokens], texts: Sequence[Tokens], order: int
) -> Probabilities:
    """Relative frequencies, without smoothing: 0 after a context that the corpus lacks."""
    grams = Counter(gram for text in corpus for gram in _ngrams(text, order))
    contexts = Counter(gram[:-1] for gram in grams.elements())
    return [
        [grams[gram] / max(contexts[gram[:-1]], 1) for gram in _ngrams(text, order)][
            text.prompt_length :
        ]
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


def widened(chosen: Sequence[float], by: int) -> tuple[float, ...]:
    return tuple(float(any(chosen[max(i - by, 0) : i + by + 1])) for i in range(len(chosen)))


def _ngrams(text: Tokens, order: int) -> Iterator[tuple[int, ...]]:
    """The one that ends in each token."""
    padded = (-1,) * (order - 1) + text.ids
    return (padded[i : i + order] for i in range(len(text.ids)))
