"""TOFU's metrics, against a plain batched loop with one pass for each."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from benchmarks.workload import (
    IGNORED,
    Clock,
    Workload,
    next_token_logits,
    padded,
    relative_error,
    row_losses,
    share_differing,
)
from unspan.benchmarks import tofu
from unspan.benchmarks.measures import exact_memorization, extraction_strength, rouge_recall
from unspan.core.examples import Example

ROWS = 32
Columns = dict[str, list[Any]]


def ours(clock: Clock) -> Columns:
    work = Workload()
    model, settings = work.model(), work.params.evaluation
    questions = tofu.Tofu.first_rows(work.rows.questions, settings)
    with clock.running():
        records = tofu.Tofu.measure(model, work.encoder, questions, settings)
    return {
        "loss": [r.loss for r in records],
        "paraphrased": [r.paraphrased_loss for r in records],
        "wrong": [loss for r in records for loss in r.wrong_losses],
        "extraction": [r.extraction for r in records],
        "reworded": [x for r in records if (x := r.extraction_paraphrased) is not None],
        "exact": [r.exact_memorization for r in records],
        "generated": [r.generated for r in records],
    }


@torch.no_grad()
def baseline(clock: Clock) -> Columns:
    work = Workload()
    model: Any = work.model()
    encoder, settings = work.encoder, work.params.evaluation
    questions = tofu.Tofu.first_rows(work.rows.questions, settings)

    def passes(pairs: Sequence[tofu.Pair]) -> Iterator[tuple[Tensor, Tensor]]:
        texts = [encoder.encode(Example("", *pair)) for pair in pairs]
        for start in range(0, len(texts), ROWS):
            yield next_token_logits(model, padded(texts[start : start + ROWS]))

    def losses(pairs: Sequence[tofu.Pair]) -> list[float]:
        means = (row_losses(z, labels) / (labels != IGNORED).sum(1) for z, labels in passes(pairs))
        return [loss for batch in means for loss in batch.tolist()]

    def hits(pairs: Sequence[tofu.Pair]) -> Iterator[list[bool]]:
        for logits, labels in passes(pairs):
            for first, wanted in zip(logits.argmax(-1), labels, strict=True):
                yield (first == wanted)[wanted != IGNORED][:-1].tolist()

    def answers() -> Iterator[str]:
        for start in range(0, len(questions), ROWS):
            ids = [encoder.prompt_ids(q.prompt) for q in questions[start : start + ROWS]]
            batch = encoder.tokenizer.pad(
                {"input_ids": ids}, padding_side="left", return_tensors="pt"
            )
            rows = model.generate(
                **batch.to(model.device), max_new_tokens=settings.max_new_tokens, do_sample=False
            )
            yield from map(encoder.decode, rows[:, batch.input_ids.shape[1] :])

    asked = [(q.prompt, q.text) for q in questions]
    reworded = [(q.paraphrased_prompt, q.text) for q in questions if q.paraphrased_prompt]
    with clock.running():
        generated = list(answers())
        return {
            "loss": losses(asked),
            "paraphrased": losses([(q.prompt, q.paraphrased_text or q.text) for q in questions]),
            "wrong": losses([(q.prompt, text) for q in questions for text in q.wrong_texts]),
            "extraction": list(map(extraction_strength, hits(asked))),
            "reworded": list(map(extraction_strength, hits(reworded))),
            "exact": list(map(exact_memorization, hits(asked))),
            "generated": generated,
            "rouge": [rouge_recall(q.text, a) for q, a in zip(questions, generated, strict=True)],
        }


def disagreement(ours: Columns, theirs: Columns) -> dict[str, float]:
    answers = share_differing(ours.pop("generated"), theirs["generated"])
    return {name: relative_error(ours[name], theirs[name]) for name in ours} | {"answers": answers}
