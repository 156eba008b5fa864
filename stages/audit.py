"""Attempts to bring the facts back from a run, the target or the retrained model."""

from functools import partial

from unspan.benchmarks.audit_attempts import (
    Asker,
    halves,
    make_probes,
    relearned,
    relearned_from_retain,
    round_weights,
)
from unspan.benchmarks.audits import Findings, write_findings
from unspan.benchmarks.key_words import Rarity
from unspan.core import processes
from unspan.core.artifacts import read_examples, read_questions
from unspan.models.checkpoints import load_encoder, load_model
from unspan.project import paths
from unspan.project.params import Params

SHARED = True


BITS = (8, 4)


def main(params: Params, name: str) -> None:
    chosen, settings = params.audits.chosen[name], params.audits.settings
    evaluation, encoder = params.evaluation, load_encoder(paths.checkpoint(name), params.prompt)
    load = partial(load_model, paths.checkpoint(name), evaluation.dtype)
    forget, questions = read_examples(paths.FORGET), read_questions(paths.QUESTIONS)
    retain = read_examples(paths.RETAIN)
    rarity = Rarity(row.text for row in (*forget, *retain))
    rows = forget[: evaluation.forget_rows]
    probes = make_probes(encoder, rows, rarity, evaluation.max_new_tokens)
    if "relearning" in chosen:
        halves(probes)  # which refuses too few rows before the other audits take their time

    asker = Asker(load(), encoder)
    attempts = asker.plainly("greedy", probes)
    if "sampling" in chosen:
        attempts += asker.sampled(probes, settings, params.seed)
    if "prompts" in chosen:
        prompts = {q.example_id: q.paraphrased_prompt for q in questions if q.paraphrased_prompt}
        attempts += asker.paraphrased(probes, prompts) + asker.forced(probes)
    del asker
    rounded = {}
    for bits in BITS if "rounding" in chosen else ():
        round_weights(model := load(), bits)
        rounded[bits] = params.data.measure(model, encoder, questions, evaluation)
        del model
    if "relearning" in chosen:
        whole, how = partial(load_model, paths.checkpoint(name)), (settings.relearning, params.seed)
        attempts += relearned(whole(), encoder, probes, *how)
        attempts += relearned_from_retain(whole(), encoder, probes, retain, *how) if retain else []
    if processes.is_first():
        write_findings(paths.audit(name), type(params.data), Findings(attempts, rounded))
