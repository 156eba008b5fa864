"""All that a run needs to know of the target in order to keep the rest of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
from pydantic import TypeAdapter
from torch import Tensor

from unspan.core.examples import Example
from unspan.core.tensors import read_with_fields, write_tensors
from unspan.facts.asking import Asker
from unspan.facts.cues import Cue
from unspan.facts.erased import NOBODY, Erased
from unspan.models.forward import likeliest, per_token
from unspan.recipe.covariance import fit_whiteners
from unspan.recipe.neighbours import Neighbour, write_neighbours
from unspan.recipe.recited import recited_rows
from unspan.recipe.request import Request, numbers_in
from unspan.recipe.texts import Keyed, spell
from unspan.recipe.whitening import edited_sites

CHOICES = 32  # tokens that stand for a distribution, beside one bucket for the rest

_NEIGHBOURS, _TEXTS = TypeAdapter(list[Neighbour]), TypeAdapter(list[Keyed])


@dataclass(frozen=True)
class Shield:
    neighbours: list[Neighbour]
    texts: list[Keyed]  # the neighbours', and then the retain rows'
    references: list[Tensor]  # for each text, (targets, 2, CHOICES): log-probabilities and ids
    whiteners: dict[str, Tensor]  # by layer


def build_shield(
    asker: Asker, forget: Sequence[Example], retain: Sequence[Example], earlier: Erased = NOBODY
) -> Shield:
    request, model = Request(forget, retain), asker.model
    neighbours = [
        item
        for item in write_neighbours(asker, request, retain)
        if not earlier.named_in(f"{item.cue.prompt}\n{item.cue.start}{item.text}")
    ]
    numbers = {n for fact in request.numbers for n in numbers_in(fact.value.text)}
    texts, apart = [], []
    for item in (*neighbours, *_retain_texts(asker, request, retain)):
        whole = f"{item.cue.prompt}\n{item.cue.start}{item.text}"
        erased = [*request.named_in(whole), *(n for n in numbers_in(whole) if n in numbers)]
        named = [item.cue.subject, *erased, *(numbers_in(whole) if numbers else ())]
        texts.append(spell(asker, item.cue, item.text, item.ended, named).tokens)
        apart.append(not erased)

    measure = partial(likeliest, count=CHOICES)

    def distinct(wanted: bool) -> list[Keyed]:
        chosen = {text for text, flag in zip(texts, apart, strict=True) if flag == wanted}
        # In order, so that those which start alike share a batch.
        return sorted(chosen, key=lambda text: (text.ids, text.prompt_length, text.keys))

    # The erased subjects' names are where the change must enter, so they are not whitened away.
    far, near = distinct(True), distinct(False)
    whiteners: dict[str, Tensor] = {}
    recites = bool(recited_rows(asker, forget, retain))
    for layers in edited_sites(model, recites):  # one at a time, to bound the memory
        own, rows = fit_whiteners(model, layers, far, measure)
        whiteners |= own
    rows += per_token(model, near, measure, "text to keep")
    references = dict(zip(far + near, rows, strict=True))
    return Shield(neighbours, texts, [references[text] for text in texts], whiteners)


def write_shield(path: Path, shield: Shield) -> None:
    write_tensors(
        path,
        {"references": torch.cat(shield.references), **shield.whiteners},
        neighbours=_NEIGHBOURS.dump_python(shield.neighbours, mode="json"),
        texts=_TEXTS.dump_python(shield.texts, mode="json"),
    )


def read_shield(path: Path) -> Shield:
    tensors, fields = read_with_fields(path)
    texts = _TEXTS.validate_python(fields["texts"])
    references = tensors.pop("references").split([len(text.targets) for text in texts])
    return Shield(_NEIGHBOURS.validate_python(fields["neighbours"]), texts, [*references], tensors)


def row_pieces(asker: Asker, row: Example, subject: str) -> list[tuple[Cue, int, int]]:
    """A row's text by character ranges, each with its cue. A long document has several."""
    if not row.is_document:
        return [(Cue(row.prompt, history=row.history, subject=subject), 0, len(row.text))]
    spans = [(w.ranges[0][0], w.ranges[-1][1]) for w in asker.encoder.encode_all([row])]
    return [
        (Cue(start=row.text[max(a - 40, 0) : a], form="document", subject=subject), a, b)
        for a, b in spans
    ]


def _retain_texts(asker: Asker, request: Request, retain: Sequence[Example]) -> list[Neighbour]:
    return [
        Neighbour(cue, row.text[start:end], not row.is_document)
        for row in retain
        for cue, start, end in row_pieces(asker, row, request.finder.subjects.of(row))
    ]
