"""K spans for each anchor, against `generate` with the same prompt.

The default sampler is timed. It draws among valid spans, which `generate` cannot, so agreement is
checked on the sampler that writes them, without randomness.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from benchmarks.workload import Clock, Workload, share_differing
from unspan.core.seeds import generator
from unspan.core.tokens import TokenValues, uniform_mask
from unspan.core.words import find_words
from unspan.masks import span_prompt
from unspan.masks.samplers import Writer, sample_spans, words_of
from unspan.masks.votes import find_anchors

DATA = {"forget_authors": 2}  # the baseline takes many seconds a text


def ours(clock: Clock) -> list[str]:
    work = Workload(**DATA)
    model, settings = work.model(), work.params.span
    texts = [row.text for row in work.rows.forget]
    with clock.running():
        sample_spans(model, work.encoder, texts, _scores(work), settings, seed=0)
    cold = settings.sampler.model_copy(update={"temperature": 1e-6})
    writer = Writer(model, work.encoder, settings.model_copy(update={"k": 1, "sampler": cold}))
    entries = [asked[0] for asked in _entries(work)]
    return writer.write(entries, np.full((len(entries), cold.max_new_tokens), 0.5))


def baseline(clock: Clock) -> list[str]:
    """A text's anchors in one batch. Each row stops at its line's end."""
    work = Workload(**DATA)
    model: Any = work.model()
    encoder, settings = work.encoder, work.params.span
    stops = [*encoder.stop_ids, *encoder.line_end_ids]

    def write(entries: list[str], **sampling: Any) -> list[str]:
        prompts = [span_prompt.SHOTS + entry for entry in entries]
        batch = encoder.tokenizer(prompts, padding=True, padding_side="left", return_tensors="pt")
        rows = model.generate(
            **batch.to(model.device),
            max_new_tokens=settings.sampler.max_new_tokens,
            eos_token_id=stops,
            **sampling,
        )
        return [encoder.decode(row, until="\n") for row in rows[:, batch.input_ids.shape[1] :]]

    with clock.running():
        for entries in _entries(work):
            heat = settings.sampler.temperature
            write(entries, do_sample=True, temperature=heat, num_return_sequences=settings.k)
    return write([asked[0] for asked in _entries(work)], do_sample=False)


def disagreement(ours: list[str], theirs: list[str]) -> dict[str, float]:
    return {"written_spans": share_differing(ours, theirs)}


def _scores(work: Workload) -> list[TokenValues]:
    """Any scores give the same number of anchors."""
    return [
        replace(row, values=tuple(generator(row.example_id).normal(size=len(row.values))))
        for row in uniform_mask(work.forget, 0)
    ]


def _entries(work: Workload) -> list[list[str]]:
    """For each text, what is asked about each of its anchors that is in a word."""
    entries, settings = [], work.params.span
    for row, scored in zip(work.rows.forget, _scores(work), strict=True):
        words = find_words(row.text)
        anchors = find_anchors(scored.values, settings.anchors)
        keys = filter(None, (words_of(scored.ranges[anchor], words) for anchor in anchors))
        entries.append(
            [span_prompt.entry(row.text, words, *k, settings.sampler.words) for k in keys]
        )
    return entries
