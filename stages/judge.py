"""A run's answers to the verdict's questions, from its saved files."""

from unspan.benchmarks.own_files import rows_in
from unspan.core import processes
from unspan.core.artifacts import read_questions
from unspan.facts.asking import Asker
from unspan.models.checkpoints import load_encoder, load_model
from unspan.project import paths
from unspan.project.params import Params
from unspan.verdict.questioning import question_run
from unspan.verdict.records import read_questioning, write_answers

SHARED = True


def main(params: Params, name: str) -> None:
    folder, target = paths.checkpoint(name), read_questioning(paths.PROBES)
    retain = rows_in(read_questions(paths.QUESTIONS), "retain", "held_out")
    model = load_model(folder, params.evaluation.dtype)
    asker = Asker(model, load_encoder(folder, params.prompt), params.seed)
    answers = question_run(asker, target, retain)
    if processes.is_first():
        write_answers(paths.answers(name), answers)
