"""Per-example records of a run, the target or the retrained model, from its saved files."""

from unspan.benchmarks.records import write_records
from unspan.core import processes
from unspan.core.artifacts import read_questions
from unspan.core.history import read_history
from unspan.models.checkpoints import load_encoder, load_model, read_record
from unspan.project import paths
from unspan.project.params import Params

SHARED = True


def main(params: Params, name: str) -> None:
    first, questions = paths.checkpoint(name), read_questions(paths.QUESTIONS)
    encoder = load_encoder(first, params.prompt)
    seeds = read_record(first).get("unlearned", {}).get("seeds", [])
    folders = zip(paths.by_seed(first, seeds), paths.by_seed(paths.EVAL / name, seeds), strict=True)
    for checkpoint, folder in folders:
        model = load_model(checkpoint, params.evaluation.dtype)
        records = params.data.measure(model, encoder, questions, params.evaluation)
        del model
        if processes.is_first():
            write_records(folder, type(params.data), records, read_history(checkpoint))
