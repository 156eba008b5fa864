"""The benchmark as tables."""

from unspan.data.benchmarks import load_benchmark
from unspan.data.repeats import describe
from unspan.project import paths
from unspan.project.folders import check_folder
from unspan.project.params import Params
from unspan.project.stage import run_stage
from unspan.storage.examples import TRAINING_TEXT, write_examples, write_questions


def main(params: Params) -> None:
    check_folder("data.folder", params.data.local)
    benchmark = load_benchmark(params.data)
    write_examples(paths.FORGET, benchmark.forget)
    write_examples(paths.RETAIN, benchmark.retain)
    write_questions(paths.QUESTIONS, benchmark.questions)
    # A file for each model, so that the retrained one does not depend on the forget set.
    kept = benchmark.retain + benchmark.held_out
    write_examples(paths.training_text("target"), benchmark.forget + kept, TRAINING_TEXT)
    write_examples(paths.training_text("retrain"), kept, TRAINING_TEXT)
    print(*describe(benchmark), sep="\n")


if __name__ == "__main__":
    run_stage(main)
