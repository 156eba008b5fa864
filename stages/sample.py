"""One scorer's anchors, and K spans for each."""

from functools import partial

from unspan.core import processes
from unspan.core.artifacts import read_examples, read_scores, write_spans
from unspan.core.tokens import UNMATCHED
from unspan.masks.samplers import draw_spans
from unspan.models.checkpoints import load_encoder, load_model
from unspan.project import paths
from unspan.project.params import Params

SHARED = True


def main(params: Params, scorer: str) -> None:
    encoder = load_encoder(paths.TARGET, params.prompt)
    scores = read_scores(paths.scores(scorer), encoder.tokenization)
    forget, load = read_examples(paths.FORGET), partial(load_model, paths.TARGET)
    spans = draw_spans(
        params.scorers[scorer], load, encoder, forget, scores, params.span, params.seed
    )
    if processes.is_first():
        write_spans(paths.spans(scorer), spans, encoder.tokenization)
    samples = [span for anchors in spans.values() for drawn in anchors.values() for span in drawn]
    print(
        f"{len(samples)} samples: {samples.count(None)} gave no span, "
        f"and {samples.count(UNMATCHED)} matched nothing in their text."
    )
