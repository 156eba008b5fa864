"""K spans for each anchor, drawn from the model's distribution over the valid ones.

One pass scores all candidates, so the cost does not grow with K, and each sample is in the text.
"""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import special
from transformers import PreTrainedModel

from unspan.core.errors import UnspanError
from unspan.core.progress import progress
from unspan.core.seeds import generator
from unspan.core.tokens import AnchorSpans, Range, Tokens, TokenValues
from unspan.models.batches import pack
from unspan.models.encoding import Encoder, shared_length
from unspan.models.forward import read_prefix, token_losses
from unspan.spans import prompt
from unspan.spans.anchors import find_anchors
from unspan.spans.candidates import candidates, find_words, words_of
from unspan.spans.settings import SamplerSettings, SpanSettings

# The candidate spans, the last of them None, and the model's log-probability of each.
Proposal = tuple[list[Range | None], NDArray[np.float64]]


def sample_spans(
    model: PreTrainedModel,
    encoder: Encoder,
    texts: Sequence[str],
    scores: Sequence[TokenValues],
    settings: SpanSettings,
    seed: int,
) -> dict[str, AnchorSpans]:
    proposer = Proposer(model, encoder, settings.sampler)
    spans: dict[str, AnchorSpans] = {}
    with progress("spans", len(texts)) as bar:
        for text, scored in zip(texts, scores, strict=True):
            anchors = find_anchors(scored.values, settings.anchors)
            proposals = proposer.propose(text, [scored.ranges[anchor] for anchor in anchors])
            spans[scored.example_id] = {
                anchor: draw(
                    proposal, settings, generator("spans", seed, scored.example_id, anchor)
                )
                for anchor, proposal in zip(anchors, proposals, strict=True)
            }
            bar.update()
    return spans


def draw(
    proposal: Proposal, settings: SpanSettings, rng: np.random.Generator
) -> list[Range | None]:
    spans, log_probabilities = proposal
    chances = special.softmax(log_probabilities / settings.sampler.temperature)
    return [spans[index] for index in rng.choice(len(spans), settings.k, p=chances)]


class Proposer:
    def __init__(self, model: PreTrainedModel, encoder: Encoder, settings: SamplerSettings) -> None:
        self.model = model
        self.encoder = encoder
        self.reach = settings.words
        self.shots = encoder.start_ids + encoder.raw_ids([prompt.SHOTS])[0]
        self._require_room(0)
        self.prefix = read_prefix(model, self.shots)

    def propose(self, text: str, anchors: Sequence[Range]) -> list[Proposal]:
        """Anchors within one word share a proposal. One that is in no word has only "no span"."""
        words = find_words(text)
        asked = [words_of(anchor, words) for anchor in anchors]
        options: dict[tuple[int, int], list[Range | None]] = {
            key: [*candidates(words, *key, self.reach), None] for key in asked if key
        }
        sequences = []
        for key, spans in options.items():
            entry = prompt.entry(text, words, *key, self.reach)
            sequences += self._sequences(entry, [prompt.reply(text, span) for span in spans])
        totals = iter(self._log_probabilities(sequences))
        proposals = {
            key: (spans, np.array([next(totals) for _ in spans])) for key, spans in options.items()
        }
        return [proposals[key] if key else ([None], np.zeros(1)) for key in asked]

    def _sequences(self, entry: str, replies: list[str]) -> list[Tokens]:
        asked, *answered = self.encoder.raw_ids([entry, *(entry + reply for reply in replies)])
        self._require_room(max(map(len, answered)))
        # One start for all, so that the candidates' probabilities are conditioned alike.
        start = min(shared_length(asked, ids) for ids in answered)
        return [Tokens(tuple(ids), start) for ids in answered]

    @torch.no_grad()
    def _log_probabilities(self, sequences: list[Tokens]) -> list[float]:
        totals: list[float] = []
        for batch in pack(sequences, self.model.device):
            losses = token_losses(self.model, batch, self.prefix).double().cpu()
            totals += [-float(part.sum()) for part in losses.split(batch.target_counts)]
        return totals

    def _require_room(self, length: int) -> None:
        if len(self.shots) + length > self.encoder.max_length:
            raise UnspanError(
                f"The span sampler's prompt takes {len(self.shots) + length} tokens, and the model "
                f"reads at most {self.encoder.max_length}. Use a model with a longer context."
            )
