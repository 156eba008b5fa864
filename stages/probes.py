"""The questions that judge a run, and the target's answers."""

from unspan.benchmarks.earlier import read_earlier
from unspan.benchmarks.own_files import PROBES, rows_in
from unspan.core import processes
from unspan.core.artifacts import read_labels, read_questions
from unspan.facts.table import read_facts
from unspan.models.asking import Asker
from unspan.models.checkpoints import load_encoder, load_if_kept, load_model
from unspan.models.sources import Source
from unspan.project import paths
from unspan.project.params import Params
from unspan.verdict.earlier import with_first_model
from unspan.verdict.questioning import question_target
from unspan.verdict.records import write_questioning

SHARED = True


def main(params: Params) -> None:
    questions, encoder = read_questions(paths.QUESTIONS), load_encoder(paths.TARGET, params.prompt)
    forget, retain = rows_in(questions, "forget"), rows_in(questions, "retain", "held_out")
    # A later review overrides an earlier one.
    files = list(map(paths.reviewed, params.span_files))
    reviewed = {row: spans for file in files for row, spans in read_labels(file).items()}
    asker = Asker(load_model(paths.TARGET, params.evaluation.dtype), encoder, params.seed)
    own, earlier = rows_in(questions, PROBES), read_earlier(paths.QUESTIONS)
    table = read_facts(paths.FACTS)
    found = question_target(
        asker, forget, retain, table, params.evaluation, own, reviewed, earlier.erased
    )
    del asker  # so that one model is in memory at a time
    if earlier.first:
        model = load_if_kept(Source.of(earlier.first.source), params.evaluation.dtype)
        first = None if model is None else Asker(model, encoder, params.seed)
        found = with_first_model(found, earlier.first.general, first, retain)
    if processes.is_first():
        write_questioning(paths.PROBES, found)
        # No other clone has what a removed review left, so there this stage would be stale.
        for leftover in set(paths.REVIEWED.glob("*")) - set(files):
            leftover.unlink()
        print(f"{len({f.key for f in found.facts})} facts and {len(found.probes)} questions.")
