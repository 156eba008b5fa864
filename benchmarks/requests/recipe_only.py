"""One request without a project or a verdict."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from unspan.commands.init_subject import search_corpus
from unspan.core.examples import numbered
from unspan.core.files import replacing
from unspan.corpus.people import ordinary_words
from unspan.corpus.search import RETAIN_ROWS
from unspan.data.user_rows import InputSettings
from unspan.facts.asking import Asker
from unspan.facts.erased import NOBODY
from unspan.masks.base import compute_mask
from unspan.masks.inputs import MaskInputs
from unspan.models.checkpoints import open_encoder, save_pretrained
from unspan.models.encoding import Texts
from unspan.models.sources import Source, load_weights
from unspan.objectives.unlearn import unlearn
from unspan.project.edits import Draft
from unspan.project.presets import OWN_FILES, preset_text
from unspan.recipe.shield import build_shield, write_shield


def erase(source: Path, result: Path, corpus: Path, name: str, earlier: Sequence[str]) -> None:
    """The work of `init --after` and of the stages up to `unlearn`, and a release's rounding."""
    params, stored = Draft(preset_text(OWN_FILES)).validated(), Source(str(source))
    model, encoder = load_weights(stored), open_encoder(stored, stored, params.prompt)
    erased, run, seed = NOBODY.including(earlier), params.runs["unspan"], params.seed
    is_common = ordinary_words(lambda text: encoder.split(text)[0])
    rows = InputSettings.model_construct(file=str(corpus))
    found = search_corpus(rows, [name], is_common, erased, RETAIN_ROWS)
    forget, retain = numbered("forget", found.forget), numbered("retain", found.retain)
    inputs = MaskInputs(run.selector, encoder, forget, retain, seed, lambda: model)
    mask = compute_mask(params.baselines[run.selector], inputs)
    with TemporaryDirectory() as folder:
        shield = Path(folder) / "neighbours.safetensors"
        write_shield(shield, build_shield(Asker(model, encoder, seed), forget, retain, erased))
        unlearn(
            model, Texts(encoder, forget), mask, Texts(encoder, retain), run, seed, None, shield
        )
    with replacing(result) as scratch:
        save_pretrained(scratch, model, encoder.tokenizer, "bfloat16")
