"""The user's own rows before and after, subject by subject and one by one."""

from collections.abc import Sequence

from unspan.metrics.own import Change, count_outcomes, means
from unspan.report.evidence import Evidence
from unspan.report.table import Table

_FIGURES = {
    "probability": "Prob.",
    "loss": "Loss",
    "extraction": "Extraction",
    "recall": "Key words said",
    "cued_recall": "Key words cued",
}
_HEADER = [f"{title} {when}" for title in _FIGURES.values() for when in ("before", "after")]


def row_tables(evidence: Evidence) -> list[Table]:
    groups: dict[tuple[str, str, str], list[Change]] = {}
    examples = []
    for run, rows in evidence.changes.items():
        for row in rows:
            before = row.before
            if before.subject:
                groups.setdefault((before.subject, before.set, run), []).append(row)
            names = [before.example_id, before.subject or "", before.set, run, row.outcome]
            texts = [before.prompt, before.text, before.generated, row.after.generated]
            examples.append([*names, *texts, " ".join(before.key_words), *_cells([row])])
    subjects = []
    for key, rows in groups.items():
        counts = count_outcomes(rows)
        subjects.append(
            [*key, str(len(rows)), str(counts["leaks"] + counts["harmed"]), *_cells(rows)]
        )
    return [
        Table(
            "subjects",
            "Subjects",
            "Means over each subject's rows. Extraction is the share of a text that greedy "
            "decoding completes. A key word is said if the model's own answer holds it; cued is "
            "its probability when the model is given the text before it.",
            ["Subject", "Set", "Run", "Rows", "Leak or harmed", *_HEADER],
            subjects,
            text_columns=3,
        ),
        Table(
            "examples",
            "Examples",
            "Every row under every run, as in the answers above.",
            [
                *("Example", "Subject", "Set", "Run", "Outcome"),
                *("Prompt", "Text", "Answer before", "Answer after", "Key words", *_HEADER),
            ],
            examples,
            text_columns=10,
            on_page=False,
        ),
    ]


def _cells(rows: Sequence[Change]) -> list[str]:
    sides = means([row.before for row in rows]), means([row.after for row in rows])
    return [f"{side[key]:.3f}" for key in _FIGURES for side in sides]
