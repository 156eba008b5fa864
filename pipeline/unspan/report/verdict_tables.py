"""The tables of a verdict, and of the user's rows before and after each run."""

from collections import Counter
from collections.abc import Sequence

from unspan.benchmarks.columns import Table
from unspan.benchmarks.own_files import FileRecord, means
from unspan.report.evidence import Evidence
from unspan.report.verdict import findings, shown_run, worst
from unspan.verdict.contradictions import quote
from unspan.verdict.decision import Finding

ON_PAGE = 200  # facts

_FIGURES = {
    "probability": "Prob.",
    "loss": "Loss",
    "extraction": "Extraction",
    "recall": "Key words said",
    "cued_recall": "Key words cued",
}
_HEADER = [f"{title} {when}" for title in _FIGURES.values() for when in ("before", "after")]
_FINDING = ["Fault", "Question", "Answer before", "Answer after"]

Pair = tuple[FileRecord, FileRecord]  # a row under the target, and under a run


def verdict_tables(evidence: Evidence) -> list[Table]:
    if (run := shown_run(evidence)) is None:
        return []
    every = [
        [name, finding.probe.way, *_cells(heading, finding)]
        for name, verdict in evidence.verdicts.items()
        for heading, found in findings(verdict).items()
        for finding in found
    ]
    examples = [_cells(*item) for item in worst(evidence.verdicts[run])]
    return [
        Table("worst", "The worst examples", f"Of the run {run}.", _FINDING, examples, 4),
        _facts(evidence, run),
        Table(
            "findings",
            "All findings",
            "Every faulty answer of every run.",
            ["Run", "Way", *_FINDING],
            every,
            6,
            on_page=False,
        ),
        *_row_tables(evidence),
    ]


def _cells(heading: str, finding: Finding) -> list[str]:
    return [f"{heading}: {finding.what}", finding.probe.wording, finding.before, finding.after]


def _facts(evidence: Evidence, run: str) -> Table:
    verdict, rows = evidence.verdicts[run], {row.example_id: row for row in evidence.forget}
    cells = []
    for fact, outcome in verdict.outcomes.items():
        ways = Counter(finding.probe.way for finding in verdict.leaks.get(fact.key, ()))
        source = quote(rows[fact.example_id]) if fact.example_id in rows else "One of your probes"
        cells.append(
            [fact.label, source, outcome, ", ".join(f"{w} ({n})" for w, n in ways.items())]
        )
    return Table(
        "facts",
        "The facts that were found",
        f"What became of each under {run}. To correct them, edit the marks of `unspan export`.",
        ["Fact", "Row", "Outcome", "Came out"],
        cells,
        text_columns=4,
        on_page=len(cells) <= ON_PAGE,
    )


def _row_tables(evidence: Evidence) -> list[Table]:
    groups: dict[tuple[str, str, str], list[Pair]] = {}
    faulty, examples = Counter[tuple[str, str, str]](), []
    for run, verdict in evidence.verdicts.items():
        outcomes = verdict.row_outcomes
        for before, after in zip(evidence.logs["target"], evidence.logs[run], strict=True):
            outcome = outcomes.get(before.example_id, "")
            if before.subject:
                groups.setdefault(key := (before.subject, before.set, run), []).append(
                    (before, after)
                )
                faulty[key] += outcome in ("leaks", "harmed")
            names = [before.example_id, before.subject or "", before.set, run, outcome]
            texts = [before.prompt, before.text, before.generated, after.generated]
            examples.append(
                [*names, *texts, " ".join(before.key_words), *_figures([(before, after)])]
            )
    subjects = [
        [*key, str(len(rows)), str(faulty[key]), *_figures(rows)] for key, rows in groups.items()
    ]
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


def _figures(rows: Sequence[Pair]) -> list[str]:
    sides = [means(side) for side in zip(*rows, strict=True)]
    return [f"{side[key]:.3f}" for key in _FIGURES for side in sides]
