"""K spans for each anchor of each text."""

from collections.abc import Sequence

from transformers import PreTrainedModel

from unspan.core import processes
from unspan.core.progress import progress
from unspan.core.seeds import generator
from unspan.core.tokens import AnchorSpans, TokenValues
from unspan.core.words import find_words, word_numbers
from unspan.models.encoding import Encoder
from unspan.spans.anchors import find_anchors
from unspan.spans.choose import Chooser
from unspan.spans.generate import Writer
from unspan.spans.settings import AnchorRule, SpanSettings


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

    found = processes.spread(work, list(zip(texts, scores, strict=True)))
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
