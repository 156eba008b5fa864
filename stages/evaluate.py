"""Per-example records of a run, the target or the retrained model, from its saved files."""

from unspan.evaluation.tofu import evaluate, first_rows
from unspan.models.checkpoints import load_encoder, load_model
from unspan.project import paths
from unspan.project.params import Params
from unspan.project.stage import run_stage
from unspan.storage.examples import read_questions
from unspan.storage.records import write_records


def main(params: Params, name: str) -> None:
    settings = params.evaluation
    checkpoint = (paths.MODELS if name in params.models else paths.RUNS) / name
    encoder = load_encoder(checkpoint, params.prompt)
    questions = first_rows(read_questions(paths.QUESTIONS), settings)
    model = load_model(checkpoint, settings.dtype)
    write_records(paths.EVAL / name, evaluate(model, encoder, questions, settings.max_new_tokens))


if __name__ == "__main__":
    run_stage(main)
