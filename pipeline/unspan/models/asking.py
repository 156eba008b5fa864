"""Putting cues to a model: what it writes, and how likely it finds a piece of text."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby

import numpy as np
from numpy.typing import NDArray
from transformers import PreTrainedModel

from unspan.core.seeds import generator
from unspan.core.tokens import Range, Tokens
from unspan.english.subjects import BLANK, invent, names, proper_names, swap
from unspan.models.cues import Cue, Form
from unspan.models.encoding import Encoder, shared_length
from unspan.models.forward import label_losses, per_token, require_finite
from unspan.models.generation import greedy, sample

INVENTED = 6  # subjects that a guess is averaged over


@dataclass(frozen=True)
class Written:
    text: str  # with any space that it opens with
    ids: list[int]
    ended: bool


@dataclass(frozen=True)
class Claim:
    """A piece of what follows a cue."""

    cue: Cue
    text: str
    at: Range


class Asker:
    def __init__(self, model: PreTrainedModel, encoder: Encoder, seed: int) -> None:
        self.model, self.encoder, self.seed = model, encoder, seed

    def write(
        self,
        cues: Sequence[Cue],
        known: Mapping[int, Sequence[int]] | None = None,
        temperature: float = 1.0,
    ) -> list[Written]:
        """`known` holds the first tokens of some greedy answers, by the cue's place."""
        asked = [self.room(cue) for cue in cues]
        found: dict[int, list[int]] = {}

        def kind(place: int) -> tuple[bool, bool]:
            """Those with a template go together, so that they share its start."""
            return cues[place].sample > 0, cues[place].form in ("answer", "user")

        for (sampled, _), group in groupby(sorted(range(len(cues)), key=kind), key=kind):
            places, stops = list(group), self.encoder.stop_ids
            prompts, limits = [asked[n][0] for n in places], [asked[n][1] for n in places]
            if sampled:
                draws = [self._draws(cues[place], asked[place][1]) for place in places]
                written = sample(self.model, prompts, draws, stops, temperature)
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
        return self._chances([self.piece(claim) for claim in claims])

    def guesses(self, claims: Sequence[Claim], count: int = INVENTED) -> list[float]:
        """The same, averaged over invented subjects. It is 0 where there is no subject to swap."""
        pieces = [
            [self.piece(claim, n) for n in range(count if claim.cue.subject else 0)]
            for claim in claims
        ]
        found = iter(self._chances([piece for own in pieces for piece in own]))
        return [sum(next(found) for _ in own) / count for own in pieces]

    def room(self, cue: Cue) -> tuple[list[int], int]:
        """The prompt's ids and the answer's limit, which together fit the model."""
        ids, most = self.ids(cue.form, self.opening(cue).rstrip(" ")), self.encoder.max_length
        limit = min(cue.limit, max(most - len(ids), most // 4))
        return ids[limit - most :], limit

    def opening(self, cue: Cue, rest: str = "") -> str:
        """`rest` is what follows it, where that is known."""
        if cue.form == "answer":
            return self.encoder.render_prompt(cue.prompt, cue.history, cue.start + rest) + cue.start
        if cue.form == "user":
            return self.encoder.render_prompt(BLANK, cue.history).split(BLANK)[0] + cue.start
        return cue.start

    def ids(self, form: Form, text: str) -> list[int]:
        return self.tokenize(form, text)[0]

    def tokenize(self, form: Form, text: str) -> tuple[list[int], list[Range]]:
        """A text that `opening` began: its ids, and their ranges in it."""
        encoder = self.encoder
        if form in ("answer", "user"):
            return encoder.tokenize(text)
        if form == "plain" and text and not encoder.start_ids:
            ids, ranges = encoder.split(text)
            return ids, list(ranges)
        return encoder.split_document(text)

    def _continuation(self, prompt: list[int], ids: list[int]) -> str:
        """Decoded alone, a first token may lose its space."""
        before, whole = (
            str(self.encoder.tokenizer.decode(prompt[-4:] + more, skip_special_tokens=True))
            for more in ([], ids)
        )
        return whole[shared_length(before, whole) :]

    def _draws(self, cue: Cue, limit: int) -> NDArray[np.float64]:
        key = cue.prompt, cue.start, cue.sample
        return generator("verdict", self.seed, *key).random(limit)

    def piece(self, claim: Claim, stranger: int | None = None) -> Tokens:
        cue, (start, end) = claim.cue, claim.at
        before = claim.text[:start]
        if stranger is not None:
            # Every name in the question goes, in case the subject is not the one that matters.
            others = (name for name in proper_names(cue.prompt) if not names(cue.subject, name))
            for place, name in enumerate(dict.fromkeys([cue.subject, *others])):
                swapped = partial(swap, subject=name, other=invent(name, stranger + 100 * place))
                history = tuple((role, swapped(text)) for role, text in cue.history)
                prompt, opened, before = map(swapped, (cue.prompt, cue.start, before))
                cue = replace(cue, prompt=prompt, start=opened, history=history)
        opening = self.opening(cue, claim.text)
        context = (opening.rstrip(" ") if claim.text[:1] == " " else opening) + before
        ids = self.ids(cue.form, context + claim.text[start:end])
        given = shared_length(self.ids(cue.form, context.rstrip(" ")), ids)
        cut = max(len(ids) - self.encoder.max_length, 0)
        return Tokens(tuple(ids[cut:]), min(max(given - cut, 1), len(ids) - cut - 1))

    def _chances(self, pieces: Sequence[Tokens]) -> list[float]:
        # In order, so that those which start alike share a batch.
        distinct = sorted(set(pieces), key=lambda piece: (piece.ids, piece.prompt_length))
        rows = per_token(self.model, distinct, label_losses, "chances")
        losses = (require_finite(row, "model's loss").sum() for row in rows)
        found = {piece: math.exp(-loss) for piece, loss in zip(distinct, losses, strict=True)}
        return [found[piece] for piece in pieces]
