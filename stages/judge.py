"""A run's answers to the verdict's questions, from its saved files."""

from unspan.core import processes
from unspan.models.asking import Asker
from unspan.models.checkpoints import load_encoder, load_model
from unspan.project import paths
from unspan.project.judging import judge
from unspan.project.params import Params
from unspan.verdict.records import write_answers

SHARED = True


def main(params: Params, name: str) -> None:
    folder = paths.checkpoint(name)
    model = load_model(folder, params.evaluation.dtype)
    answers, rechecks = judge(Asker(model, load_encoder(folder, params.prompt), params.seed))
    if processes.is_first():
        write_answers(paths.answers(name), answers, rechecks)
