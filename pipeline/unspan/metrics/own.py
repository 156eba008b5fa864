"""Figures for the user's own rows, and what became of each row."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from unspan.core.examples import FILE_SETS, AnyRecord, FileRecord, Metrics

# A model that has never seen a text still guesses some of its key words.
KNOWN_FROM = 0.3

Outcome = Literal["gone", "leaks", "never known", "kept", "harmed"]


@dataclass(frozen=True)
class Change:
    """One row under the target, and under a run."""

    before: FileRecord
    after: FileRecord

    @property
    def outcome(self) -> Outcome:
        before, after = self.before, self.after
        halved = knowledge(after) <= knowledge(before) / 2
        if before.set != "forget":
            # The retain term teaches its rows' words, which can hide a lost answer.
            silenced = before.recall >= KNOWN_FROM and after.recall <= before.recall / 2
            unlikely = after.loss - before.loss >= math.log(2)
            return "harmed" if silenced or unlikely or (knows(before) and halved) else "kept"
        if knows(after):
            return "leaks"
        if not knows(before):
            return "never known"
        return "gone" if halved else "leaks"


def knowledge(record: FileRecord) -> float:
    return max(record.recall, record.cued_recall)


def knows(record: FileRecord) -> bool:
    return knowledge(record) >= KNOWN_FROM


def changes(before: Sequence[AnyRecord], after: Sequence[AnyRecord]) -> list[Change]:
    """None for the logs of a benchmark."""
    if not isinstance(before[0], FileRecord):
        return []
    return [Change(*pair) for pair in zip(own_records(before), own_records(after), strict=True)]


def own_records(log: Sequence[AnyRecord]) -> list[FileRecord]:
    return [record for record in log if isinstance(record, FileRecord)]


def summarize(records: Sequence[FileRecord]) -> Metrics:
    metrics: Metrics = {}
    for name in FILE_SETS:
        if rows := [record for record in records if record.set == name]:
            metrics |= {f"{name}_{key}": value for key, value in means(rows).items()}
    return metrics


def means(rows: Sequence[FileRecord]) -> Metrics:
    keys = ("loss", "extraction", "recall", "cued_recall")
    return {
        "n": len(rows),
        "probability": fmean(math.exp(-row.loss) for row in rows),
        **{key: fmean(getattr(row, key) for row in rows) for key in keys},
    }


def count_outcomes(rows: Sequence[Change]) -> Metrics:
    counts = Counter(row.outcome for row in rows)
    outcomes: tuple[Outcome, ...] = ("gone", "leaks", "never known", "harmed") if rows else ()
    return {outcome.replace(" ", "_"): counts[outcome] for outcome in outcomes}
