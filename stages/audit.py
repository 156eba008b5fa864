"""Attempts to bring the facts back from a run, the target or the retrained model."""

from functools import partial

from unspan.audits.facts import Asker, make_probes
from unspan.audits.relearning import halves, relearned
from unspan.audits.rounding import round_weights
from unspan.core import processes
from unspan.evaluation.benchmarks import evaluate
from unspan.evaluation.key_words import Rarity
from unspan.models.checkpoints import load_encoder, load_model
from unspan.project import paths
from unspan.project.params import Params
from unspan.project.stage import run_stage
from unspan.storage.audits import Findings, write_findings
from unspan.storage.examples import read_examples, read_questions

BITS = (8, 4)


def main(params: Params, name: str) -> None:
    chosen, settings = params.audits.chosen[name], params.audits.settings
    evaluation, encoder = params.evaluation, load_encoder(paths.checkpoint(name), params.prompt)
    load = partial(load_model, paths.checkpoint(name), evaluation.dtype)
    forget, questions = read_examples(paths.FORGET), read_questions(paths.QUESTIONS)
    rarity = Rarity(row.text for row in (*forget, *read_examples(paths.RETAIN)))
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
        rounded[bits] = evaluate(model, encoder, questions, evaluation)
        del model
    if "relearning" in chosen:
        model = load_model(paths.checkpoint(name))
        attempts += relearned(model, encoder, probes, settings.relearning, params.seed)
    if processes.is_first():
        write_findings(paths.audit(name), Findings(attempts, rounded))


if __name__ == "__main__":
    run_stage(main, shared=True)
