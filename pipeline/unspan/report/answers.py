"""What each model answered to each question."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from unspan.core.examples import FileRecord
from unspan.metrics.own import Change
from unspan.metrics.summary import Log


@dataclass(frozen=True)
class Answers:
    prompt: str
    text: str
    answers: dict[str, str]  # by model; a published log may lack some
    label: str = ""
    figures: dict[str, str] = field(default_factory=dict)  # by model


def answer_rows(logs: Mapping[str, Log]) -> dict[str, list[Answers]]:
    """By set."""
    given = {name: {(r.set, r.example_id): r for r in log} for name, log in logs.items()}
    sets: dict[str, list[Answers]] = {}
    for record in logs["target"]:
        if record.prompt is None or record.text is None:
            continue
        key = record.set, record.example_id
        found = {name: rows[key] for name, rows in given.items() if key in rows}
        answers = {name: r.generated for name, r in found.items() if r.generated is not None}
        row = Answers(record.prompt, record.text, answers)
        if isinstance(record, FileRecord):
            label = " · ".join(filter(None, (record.example_id, record.subject)))
            figures = {
                n: _figures(record, r) for n, r in found.items() if isinstance(r, FileRecord)
            }
            row = Answers(record.prompt, record.text, answers, label, figures)
        sets.setdefault(record.set, []).append(row)
    return sets


def _figures(target: FileRecord, row: FileRecord) -> str:
    outcome = "" if row is target else f"{Change(target, row).outcome} · "
    return (
        f"{outcome}probability {math.exp(-row.loss):.2f} · extraction {row.extraction:.2f} · "
        f"key words {row.recall:.2f} said, {row.cued_recall:.2f} cued"
    )
