"""The benchmark's rows as tables."""

from unspan.core.artifacts import TRAINING_TEXT, write_examples, write_questions
from unspan.data.duplicates import describe
from unspan.project import paths
from unspan.project.params import Params
from unspan.project.user_paths import check_folder


def main(params: Params) -> None:
    check_folder("data.folder", params.data.local)
    dataset = params.data.dataset()
    write_examples(paths.FORGET, dataset.forget)
    write_examples(paths.RETAIN, dataset.retain, **dataset.header)
    write_questions(paths.QUESTIONS, dataset.questions, **dataset.header)
    # A file for each model, so that the retrained one does not depend on the forget set.
    kept = dataset.retain + dataset.held_out
    write_examples(paths.training_text("target"), dataset.forget + kept, TRAINING_TEXT)
    write_examples(paths.training_text("retrain"), kept, TRAINING_TEXT)
    print(*describe(dataset), sep="\n")
