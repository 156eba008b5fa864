"""What runs are asked after each epoch. Without that, no change to the evaluation reruns them."""

from unspan.benchmarks.own_files import PROBES
from unspan.benchmarks.tracking import Tracking
from unspan.core.artifacts import read_questions
from unspan.project import paths
from unspan.project.params import Params


def main(params: Params) -> None:
    questions = [row for row in read_questions(paths.QUESTIONS) if row.set != PROBES]
    Tracking(type(params.data), questions, params.evaluation).write(paths.TRACKING)
