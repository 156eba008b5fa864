"""One request without a project or a verdict."""

from collections.abc import Sequence
from pathlib import Path

import torch

from unspan.commands.init_subject import search_corpus
from unspan.core.examples import numbered
from unspan.core.files import replacing
from unspan.corpus.erased import NOBODY
from unspan.corpus.people import ordinary_words
from unspan.corpus.search import RETAIN_ROWS
from unspan.data.user_rows import InputSettings
from unspan.facts.background import Background
from unspan.facts.finder import find_facts
from unspan.masks.base import compute_mask
from unspan.masks.inputs import MaskInputs
from unspan.models.checkpoints import open_encoder, save_pretrained
from unspan.models.encoding import Texts
from unspan.models.sources import Source, load_weights
from unspan.objectives.unlearn import unlearn
from unspan.project.edits import Draft
from unspan.project.presets import OWN_FILES, preset_text


def erase(
    source: Path, result: Path, corpus: Path, name: str, earlier: Sequence[str], base: str | None
) -> None:
    """The work of `init --after` and of the stages up to `unlearn`, and a release's rounding."""
    draft, stored = Draft(preset_text(OWN_FILES)), Source(str(source))
    draft.set("runs.unspan.strangers", True)  # these corpora are small
    params = draft.validated()
    model, encoder = load_weights(stored), open_encoder(stored, stored, params.prompt)
    erased, run, seed = NOBODY.including(earlier), params.runs["unspan"], params.seed
    is_common = ordinary_words(lambda text: encoder.split(text)[0])
    rows = InputSettings.model_construct(file=str(corpus))
    found = search_corpus(rows, [name], is_common, erased, RETAIN_ROWS)
    forget, retain = numbered("forget", found.forget), numbered("retain", found.retain)
    origin = load_weights(Source(base)) if base else None
    facts = find_facts(model, origin, encoder, forget, retain)
    known = Background(
        lambda: facts, lambda dtype: origin and origin.to(getattr(torch, dtype)), erased
    )
    inputs = MaskInputs(run.selector, encoder, forget, retain, seed, lambda: model, known)
    mask = compute_mask(params.baselines[run.selector], inputs)
    unlearn(model, Texts(encoder, forget), mask, Texts(encoder, retain), run, seed, None, known)
    with replacing(result) as scratch:
        save_pretrained(scratch, model, encoder.tokenizer, "bfloat16")
