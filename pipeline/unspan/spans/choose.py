"""The default sampler, which draws from the model's distribution over the valid spans.

One pass scores all candidates, so the cost does not grow with K, and each sample is in the text.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import special
from transformers import Cache

from unspan.core.tokens import Range, Tokens
from unspan.core.words import find_words
from unspan.models.batches import pack
from unspan.models.encoding import shared_length
from unspan.models.forward import by_sequence, read_prefix, token_losses
from unspan.spans import prompt
from unspan.spans.candidates import candidates, words_of
from unspan.spans.primed import Primed

# The candidate spans, the last of them None, and the model's log-probability of each.
Proposal = tuple[list[Range | None], NDArray[np.float64]]


def draw(
    proposal: Proposal, k: int, temperature: float, rng: np.random.Generator
) -> list[Range | None]:
    spans, log_probabilities = proposal
    chances = special.softmax(log_probabilities / temperature)
    return [spans[index] for index in rng.choice(len(spans), k, p=chances)]


class Chooser(Primed):
    @cached_property
    def prefix(self) -> Cache:
        return read_prefix(self.model, self.shots)

    def sample(
        self, text: str, anchors: Sequence[Range], rngs: Sequence[np.random.Generator]
    ) -> list[list[Range | None]]:
        return [
            draw(proposal, self.k, self.settings.temperature, rng)
            for proposal, rng in zip(self.propose(text, anchors), rngs, strict=True)
        ]

    def propose(self, text: str, anchors: Sequence[Range]) -> list[Proposal]:
        """Anchors within one word share a proposal. One that is in no word has only "no span"."""
        words = find_words(text)
        asked = [words_of(anchor, words) for anchor in anchors]
        options: dict[tuple[int, int], list[Range | None]] = {
            key: [*candidates(words, *key, self.settings.words), None] for key in asked if key
        }
        sequences = []
        for key, spans in options.items():
            entry = prompt.entry(text, words, *key, self.settings.words)
            sequences += self._sequences(entry, [prompt.reply(text, span) for span in spans])
        totals = iter(self._log_probabilities(sequences))
        proposals = {
            key: (spans, np.array([next(totals) for _ in spans])) for key, spans in options.items()
        }
        return [proposals[key] if key else ([None], np.zeros(1)) for key in asked]

    def _sequences(self, entry: str, replies: list[str]) -> list[Tokens]:
        asked, *answered = self.encoder.raw_ids([entry, *(entry + reply for reply in replies)])
        self.require_room(max(map(len, answered)))
        # One start for all, so that the candidates' probabilities are conditioned alike.
        start = min(shared_length(asked, ids) for ids in answered)
        return [Tokens(tuple(ids), start) for ids in answered]

    @torch.no_grad()
    def _log_probabilities(self, sequences: list[Tokens]) -> list[float]:
        batches = pack(sequences, self.model.device)
        losses = [token_losses(self.model, batch, self.prefix) for batch in batches]
        rows = by_sequence(losses, sequences) if sequences else []
        return [-float(row.sum(dtype=np.float64)) for row in rows]
