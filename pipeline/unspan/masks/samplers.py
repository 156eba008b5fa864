"""Sampling K spans around each anchor, by choosing among valid spans or by writing them."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import special
from torch import Tensor
from transformers import Cache, PreTrainedModel

from unspan.core import processes
from unspan.core.errors import UnspanError
from unspan.core.examples import Example
from unspan.core.processes import progress
from unspan.core.seeds import generator
from unspan.core.settings import Dtype
from unspan.core.tokens import UNMATCHED, AnchorSpans, Range, Tokens, TokenValues, overlaps
from unspan.core.words import find_words, word_numbers
from unspan.masks import span_prompt
from unspan.masks.base import Scorer
from unspan.masks.votes import AnchorRule, SpanSettings, find_anchors
from unspan.models.calls import read_prefix
from unspan.models.encoding import Encoder, shared_length
from unspan.models.forward import by_sequence, draw_tokens, token_losses
from unspan.models.generation import decode
from unspan.models.packing import micro_batches, packing_of

# The candidate spans, the last of them None, and the model's log-probability of each.
Proposal = tuple[list[Range | None], NDArray[np.float64]]


def draw_spans(
    scorer: Scorer,
    load_model: Callable[[Dtype], PreTrainedModel],
    encoder: Encoder,
    forget: Sequence[Example],
    scores: Sequence[TokenValues],
    settings: SpanSettings,
    seed: int,
) -> dict[str, AnchorSpans]:
    """By example id, the spans of each of its anchors, in the way that the scorer asks for."""
    texts = [example.text for example in forget]
    if not scorer.samples_spans():
        return word_spans(texts, scores, settings.anchors)
    return sample_spans(load_model(settings.sampler.dtype), encoder, texts, scores, settings, seed)


def sample_spans(
    model: PreTrainedModel,
    encoder: Encoder,
    texts: Sequence[str],
    scores: Sequence[TokenValues],
    settings: SpanSettings,
    seed: int,
) -> dict[str, AnchorSpans]:
    sampler = (Writer if settings.sampler.method == "generate" else Chooser)(
        model, encoder, settings
    )

    def work(mine: list[tuple[str, TokenValues]]) -> list[AnchorSpans]:
        spans = []
        with progress("spans", len(mine)) as bar:
            for text, scored in mine:
                anchors = find_anchors(scored.values, settings.anchors)
                rngs = [generator("spans", seed, scored.example_id, anchor) for anchor in anchors]
                drawn = sampler.sample(text, [scored.ranges[anchor] for anchor in anchors], rngs)
                spans.append(dict(zip(anchors, drawn, strict=True)))
                bar.update()
        return spans

    found = processes.parallel_map(work, list(zip(texts, scores, strict=True)))
    return {scored.example_id: spans for scored, spans in zip(scores, found, strict=True)}


def word_spans(
    texts: Sequence[str], scores: Sequence[TokenValues], rule: AnchorRule
) -> dict[str, AnchorSpans]:
    """For scores that know where a fact ends: one span for each anchor, which is its own word."""
    spans: dict[str, AnchorSpans] = {}
    for text, row in zip(texts, scores, strict=True):
        words, numbers = find_words(text), word_numbers(text, row.ranges)
        spans[row.example_id] = {
            anchor: [words[numbers[anchor]] if numbers[anchor] >= 0 else None]
            for anchor in find_anchors(row.values, rule)
        }
    return spans


class Sampler:
    """What both samplers start from: a model, and the few-shot prompt in its tokens."""

    def __init__(self, model: PreTrainedModel, encoder: Encoder, settings: SpanSettings) -> None:
        self.model = model
        self.encoder = encoder
        self.k = settings.k
        self.settings = settings.sampler
        self.shots = encoder.start_ids + encoder.raw_ids([span_prompt.SHOTS])[0]
        self.require_room(0)

    def require_room(self, length: int) -> None:
        """For `length` tokens after the shots."""
        if len(self.shots) + length > self.encoder.max_length:
            raise UnspanError(
                f"The span sampler's prompt takes {len(self.shots) + length} tokens, and the model "
                f"reads at most {self.encoder.max_length}. Use a model with a longer context."
            )


def words_of(token: Range, words: Sequence[Range]) -> tuple[int, int] | None:
    """The first and last word that a token touches. None for punctuation, space or end-of-text."""
    touched = [index for index, word in enumerate(words) if overlaps(token, word)]
    return (touched[0], touched[-1]) if touched else None


def candidates(words: Sequence[Range], first: int, last: int, reach: int) -> list[Range]:
    """Every span that holds words `first` to `last`, and at most `reach` more on either side."""
    return [
        (start, end)
        for start, _ in words[max(first - reach, 0) : first + 1]
        for _, end in words[last : last + reach + 1]
    ]


def draw(
    proposal: Proposal, k: int, temperature: float, rng: np.random.Generator
) -> list[Range | None]:
    spans, log_probabilities = proposal
    chances = special.softmax(log_probabilities / temperature)
    return [spans[index] for index in rng.choice(len(spans), k, p=chances)]


class Chooser(Sampler):
    """The default sampler, which draws from the model's distribution over the valid spans.

    One pass scores all candidates, so the cost does not grow with K.
    """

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
            entry = span_prompt.entry(text, words, *key, self.settings.words)
            sequences += self._sequences(entry, [span_prompt.reply(text, span) for span in spans])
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
        shots, longest = len(self.shots), max((len(s.ids) for s in sequences), default=0)
        if is_cached := packing_of(self.model).covers(shots + longest):
            texts = sequences
        else:
            texts = [Tokens((*self.shots, *s.ids), shots + s.prompt_length) for s in sequences]
        prefix = self.prefix if is_cached else None
        losses = [token_losses(self.model, b, prefix) for b in micro_batches(self.model, texts)]
        rows = by_sequence(losses, sequences) if sequences else []
        return [-float(row.sum(dtype=np.float64)) for row in rows]


class Writer(Sampler):
    """The paper's sampler: the model writes a span, which is then looked up in the text."""

    def sample(
        self, text: str, anchors: Sequence[Range], rngs: Sequence[np.random.Generator]
    ) -> list[list[Range | None]]:
        """An anchor that is in no word gets no span."""
        words = find_words(text)
        asked = {i: key for i, anchor in enumerate(anchors) if (key := words_of(anchor, words))}
        spans: list[list[Range | None]] = [[None] * self.k for _ in anchors]
        if asked:
            entries = [
                span_prompt.entry(text, words, *key, self.settings.words) for key in asked.values()
            ]
            draws = [rngs[i].random((self.k, self.settings.max_new_tokens)) for i in asked]
            lines = iter(self.write(entries, np.concatenate(draws)))
            for i in asked:
                spans[i] = [match(next(lines), text, anchors[i]) for _ in range(self.k)]
        return spans

    def write(self, entries: list[str], uniform: NDArray[np.float64]) -> list[str]:
        """K lines for each entry, each decided by its row of `uniform`, (lines, steps)."""
        limit, asked = self.settings.max_new_tokens, self.encoder.raw_ids(entries)
        self.require_room(max(map(len, asked)) + limit)
        prompts = [ids for entry in asked for ids in [self.shots + entry] * self.k]

        def pick(logits: Tensor, rows: list[int], step: int) -> Tensor:
            return draw_tokens(logits.double() / self.settings.temperature, uniform[rows, step])

        stop_ids = self.encoder.stop_ids | self.encoder.line_end_ids
        written = dict(decode(self.model, prompts, [limit] * len(prompts), stop_ids, pick))
        return [self.encoder.decode(written[row], until="\n") for row in range(len(prompts))]


def match(written: str, text: str, anchor: Range) -> Range | None:
    """The occurrence nearest the anchor, whatever its case, spacing and outer punctuation."""
    if written.strip() == span_prompt.NO_SPAN:
        return None
    words = find_words(written)
    if not words:
        return UNMATCHED
    pattern = r"\s+".join(map(re.escape, written[words[0][0] : words[-1][1]].split()))
    # As a lookahead, so that occurrences which overlap are all found.
    found = [hit.span(1) for hit in re.finditer(f"(?=({pattern}))", text, re.IGNORECASE)]
    # Not inside a longer word: "an" is not in "Kazakhstan".
    whole = [span for span in found if not any(_splits_a_word(text, edge) for edge in span)]
    return min(whole, key=lambda s: max(s[0], anchor[0]) - min(s[1], anchor[1]), default=UNMATCHED)


def _splits_a_word(text: str, edge: int) -> bool:
    return edge > 0 and find_words(text[edge - 1 : edge + 1]) == [(0, 2)]
