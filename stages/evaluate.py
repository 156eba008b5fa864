"""Per-example records of a run, the target or the retrained model, from its saved files."""

from unspan.core import processes
from unspan.evaluation.benchmarks import evaluate
from unspan.models.checkpoints import load_encoder, load_model
from unspan.project import paths
from unspan.project.params import Params
from unspan.project.stage import run_stage
from unspan.storage.examples import read_questions
from unspan.storage.history import read_history
from unspan.storage.records import write_records


def main(params: Params, name: str) -> None:
    checkpoint = paths.checkpoint(name)
    encoder = load_encoder(checkpoint, params.prompt)
    model = load_model(checkpoint, params.evaluation.dtype)
    records = evaluate(model, encoder, read_questions(paths.QUESTIONS), params.evaluation)
    if processes.is_first():
        write_records(paths.EVAL / name, records, read_history(checkpoint))


if __name__ == "__main__":
    run_stage(main, shared=True)
