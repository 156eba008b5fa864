"""Putting a project's questions to a checkpoint, for the stage `judge` and for a release."""

from pathlib import Path

from unspan.benchmarks.earlier import EarlierRequest, read_earlier
from unspan.benchmarks.own_files import rows_in
from unspan.core.artifacts import read_questions
from unspan.models.asking import Asker
from unspan.project import paths
from unspan.project.request_id import request_id
from unspan.verdict.earlier import recheck
from unspan.verdict.questioning import question_run
from unspan.verdict.records import Answer, Recheck, read_questioning


def judge(asker: Asker) -> tuple[list[Answer], list[Recheck | None]]:
    """With None for each earlier request whose text is no longer kept."""
    retain = rows_in(read_questions(paths.QUESTIONS), "retain", "held_out")
    answers = question_run(asker, read_questioning(paths.PROBES), retain)
    files = map(_kept_probes, read_earlier(paths.QUESTIONS).requests)
    return answers, [recheck(asker, read_questioning(file)) if file else None for file in files]


def _kept_probes(request: EarlierRequest) -> Path | None:
    root = Path(request.project)
    is_kept = (root / paths.PROBES).is_file() and request_id(root) == request.id
    return root / paths.PROBES if is_kept else None
