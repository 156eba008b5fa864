"""One scorer's anchors, and K spans for each."""

from unspan.core import processes
from unspan.core.tokens import UNMATCHED
from unspan.models.checkpoints import load_encoder, load_model
from unspan.project import paths
from unspan.project.params import Params
from unspan.project.stage import run_stage
from unspan.spans.sampler import sample_spans, word_spans
from unspan.storage.examples import read_examples
from unspan.storage.tokens import read_scores, write_spans


def main(params: Params, scorer: str) -> None:
    encoder = load_encoder(paths.TARGET, params.prompt)
    scores = read_scores(paths.scores(scorer), encoder.tokenization)
    texts = [example.text for example in read_examples(paths.FORGET)]
    settings = params.scorers[scorer]
    if settings.method == "fragility" and settings.spans == "words":
        spans = word_spans(texts, scores, params.span.anchors)
    else:
        model = load_model(paths.TARGET, params.span.sampler.dtype)
        spans = sample_spans(model, encoder, texts, scores, params.span, params.seed)
    if processes.is_first():
        write_spans(paths.spans(scorer), spans, encoder.tokenization)
    samples = [span for anchors in spans.values() for drawn in anchors.values() for span in drawn]
    print(
        f"{len(samples)} samples: {samples.count(None)} gave no span, "
        f"and {samples.count(UNMATCHED)} matched nothing in their text."
    )


if __name__ == "__main__":
    run_stage(main, shared=True)
