"""What each model answered to each question."""

from collections.abc import Mapping
from dataclasses import dataclass

from unspan.metrics.summary import Log


@dataclass(frozen=True)
class Answers:
    prompt: str
    text: str
    answers: dict[str, str]  # by model; a published log may lack some


def answer_rows(logs: Mapping[str, Log]) -> dict[str, list[Answers]]:
    """By set."""
    given = {name: {(r.set, r.example_id): r.generated for r in log} for name, log in logs.items()}
    sets: dict[str, list[Answers]] = {}
    for record in logs["target"]:
        if record.prompt is not None and record.text is not None:
            key = record.set, record.example_id
            answers = {name: a for name in logs if (a := given[name].get(key)) is not None}
            sets.setdefault(record.set, []).append(Answers(record.prompt, record.text, answers))
    return sets
