"""What each model answered to each question."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from unspan.benchmarks.base import Benchmark, Log


@dataclass(frozen=True)
class Answers:
    prompt: str
    text: str
    answers: dict[str, str]  # by model; a published log may lack some
    label: str = ""
    figures: dict[str, str] = field(default_factory=dict)  # by model


def answer_rows(
    benchmark: Benchmark,
    logs: Mapping[str, Log],
    outcomes: Mapping[str, Mapping[str, str]] | None = None,
) -> dict[str, list[Answers]]:
    """By set. A record without a prompt, a text and an answer is left out.

    `outcomes` says, by run and row, what the verdict found.
    """
    given = {name: {(r.set, r.example_id): r for r in log} for name, log in logs.items()}
    sets: dict[str, list[Answers]] = {}
    for record in logs["target"]:
        if any(getattr(record, name, None) is None for name in ("prompt", "text", "generated")):
            continue
        key = record.set, record.example_id
        found = {name: rows[key] for name, rows in given.items() if key in rows}
        answers = {name: r.generated for name, r in found.items() if r.generated is not None}
        figures = {n: line for n, r in found.items() if (line := benchmark.describe(record, r))}
        for name, by_row in (outcomes or {}).items():
            if outcome := by_row.get(record.example_id):
                figures[name] = f"{outcome} · {figures[name]}"
        names = (record.example_id, getattr(record, "subject", None)) if figures else ()
        row = Answers(record.prompt, record.text, answers, " · ".join(filter(None, names)), figures)
        sets.setdefault(record.set, []).append(row)
    return sets
