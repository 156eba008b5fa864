"""Putting probes to a model: what it writes, and how likely it finds a piece of text."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from transformers import PreTrainedModel

from unspan.core.seeds import generator
from unspan.core.tokens import Range, Tokens
from unspan.models.batches import Batch
from unspan.models.encoding import Encoder, shared_length
from unspan.models.forward import label_losses, per_token, require_finite
from unspan.models.generation import greedy, sample
from unspan.verdict.records import Distribution, Form, Probe
from unspan.verdict.subjects import BLANK, invent, names, proper_names, swap

CHOICES = 16  # tokens that stand for a distribution, beside one bucket for the rest
INVENTED = 6  # subjects that a guess is averaged over


@dataclass(frozen=True)
class Written:
    text: str  # with any space that it opens with
    ids: list[int]
    ended: bool


@dataclass(frozen=True)
class Claim:
    """A piece of what follows a probe."""

    probe: Probe
    text: str
    at: Range


class Asker:
    def __init__(self, model: PreTrainedModel, encoder: Encoder, seed: int) -> None:
        self.model, self.encoder, self.seed = model, encoder, seed

    def write(
        self, probes: Sequence[Probe], known: Mapping[int, Sequence[int]] | None = None
    ) -> list[Written]:
        """`known` holds the first tokens of some greedy answers, by the probe's place."""
        asked = [self._room(probe) for probe in probes]
        found: dict[int, list[int]] = {}

        def kind(place: int) -> tuple[bool, bool]:
            """Those with a template go together, so that they share its start."""
            return probes[place].sample > 0, probes[place].form in ("answer", "user")

        for (sampled, _), group in groupby(sorted(range(len(probes)), key=kind), key=kind):
            places, stops = list(group), self.encoder.stop_ids
            prompts, limits = [asked[n][0] for n in places], [asked[n][1] for n in places]
            if sampled:
                draws = [self._draws(probes[place], asked[place][1]) for place in places]
                written = sample(self.model, prompts, draws, stops)
            else:
                starts = [(known or {}).get(place, ()) for place in places]
                written = greedy(self.model, prompts, limits, stops, starts)
            found.update(zip(places, written, strict=True))
        return [
            Written(
                self._continuation(prompt, found[place]), found[place], len(found[place]) < limit
            )
            for place, (prompt, limit) in enumerate(asked)
        ]

    def chances(self, claims: Sequence[Claim]) -> list[float]:
        """The probability of each piece, given all before it."""
        return self._chances([self._piece(claim) for claim in claims])

    def guesses(self, claims: Sequence[Claim], count: int = INVENTED) -> list[float]:
        """The same, averaged over invented subjects. It is 0 where there is no subject to swap."""
        pieces = [
            [self._piece(claim, n) for n in range(count if claim.probe.subject else 0)]
            for claim in claims
        ]
        found = iter(self._chances([piece for own in pieces for piece in own]))
        return [sum(next(found) for _ in own) / count for own in pieces]

    def distributions(
        self, probes: Sequence[Probe], answers: Sequence[Sequence[int]]
    ) -> list[Distribution]:
        """Along each answer, which must have a token."""

        def measure(logits: Tensor, batch: Batch) -> Tensor:
            values, choices = logits.log_softmax(-1).topk(min(CHOICES, logits.shape[-1]))
            return torch.stack([values, choices.to(values.dtype)], 1)[batch.predictor_of]

        prompts = [self._room(probe)[0] for probe in probes]
        texts = [Tokens((*a, *b), len(a)) for a, b in zip(prompts, answers, strict=True)]
        rows = per_token(self.model, texts, measure, "distributions") if texts else []
        return [
            Distribution(list(ids), row[:, 1].long().tolist(), _rounded(row[:, 0]))
            for ids, row in zip(answers, rows, strict=True)
        ]

    def _room(self, probe: Probe) -> tuple[list[int], int]:
        """The prompt's ids and the answer's limit, which together fit the model."""
        ids, most = self._ids(probe.form, self._opening(probe).rstrip(" ")), self.encoder.max_length
        limit = min(probe.limit, max(most - len(ids), most // 4))
        return ids[limit - most :], limit

    def _opening(self, probe: Probe) -> str:
        if probe.form == "answer":
            return self.encoder.render_prompt(probe.prompt, probe.history) + probe.start
        if probe.form == "user":
            return self.encoder.render_prompt(BLANK, probe.history).split(BLANK)[0] + probe.start
        return probe.start

    def _ids(self, form: Form, text: str) -> list[int]:
        encoder = self.encoder
        if form in ("answer", "user"):
            return encoder.rendered_ids(text)
        if not text:
            return encoder.document_ids("a")[:1]
        plain = form == "plain"
        return (
            encoder.start_ids + encoder.raw_ids([text])[0] if plain else encoder.document_ids(text)
        )

    def _continuation(self, prompt: list[int], ids: list[int]) -> str:
        """Decoded alone, a first token may lose its space."""
        before, whole = (
            str(self.encoder.tokenizer.decode(prompt[-4:] + more, skip_special_tokens=True))
            for more in ([], ids)
        )
        return whole[shared_length(before, whole) :]

    def _draws(self, probe: Probe, limit: int) -> NDArray[np.float64]:
        key = probe.prompt, probe.start, probe.sample
        return generator("verdict", self.seed, *key).random(limit)

    def _piece(self, claim: Claim, stranger: int | None = None) -> Tokens:
        probe, (start, end) = claim.probe, claim.at
        before = claim.text[:start]
        if stranger is not None:
            # Every name in the question goes, in case the subject is not the one that matters.
            others = (name for name in proper_names(probe.prompt) if not names(probe.subject, name))
            for place, name in enumerate(dict.fromkeys([probe.subject, *others])):
                swapped = partial(swap, subject=name, other=invent(name, stranger + 100 * place))
                history = tuple((role, swapped(text)) for role, text in probe.history)
                prompt, opened, before = map(swapped, (probe.prompt, probe.start, before))
                probe = replace(probe, prompt=prompt, start=opened, history=history)
        opening = self._opening(probe)
        context = (opening.rstrip(" ") if claim.text[:1] == " " else opening) + before
        ids = self._ids(probe.form, context + claim.text[start:end])
        given = shared_length(self._ids(probe.form, context.rstrip(" ")), ids)
        cut = max(len(ids) - self.encoder.max_length, 0)
        return Tokens(tuple(ids[cut:]), min(max(given - cut, 1), len(ids) - cut - 1))

    def _chances(self, pieces: Sequence[Tokens]) -> list[float]:
        # In order, so that those which start alike share a batch.
        distinct = sorted(set(pieces), key=lambda piece: (piece.ids, piece.prompt_length))
        rows = per_token(self.model, distinct, label_losses, "chances") if distinct else []
        losses = (require_finite(row, "model's loss").sum() for row in rows)
        found = {piece: math.exp(-loss) for piece, loss in zip(distinct, losses, strict=True)}
        return [found[piece] for piece in pieces]


def drift(target: Distribution, run: Distribution) -> float:
    """The mean KL(target ‖ run) of a token, over the choices that both list and the rest as one.

    Merging choices can only lower a KL. The target's first choice always counts by itself: where
    the run does not list it, it is no likelier than the run's last.
    """
    total = 0.0
    sides = zip(
        target.choices, target.log_probabilities, run.choices, run.log_probabilities, strict=True
    )
    for our_ids, ours, their_ids, theirs in sides:
        listed = {our_ids[0]: min(theirs)} | dict(zip(their_ids, theirs, strict=True))
        pairs = [(p, listed[i]) for i, p in zip(our_ids, ours, strict=True) if i in listed]
        p_rest, q_rest = (max(1 - sum(map(math.exp, s)), 1e-4) for s in zip(*pairs, strict=True))
        total += sum(math.exp(p) * (p - q) for p, q in pairs) + p_rest * math.log(p_rest / q_rest)
    return max(total / len(target.ids), 0.0)


def _rounded(values: Tensor) -> list[list[float]]:
    found: list[list[float]] = values.double().clamp_min(-99).round(decimals=5).tolist()
    return found
