"""The paper's tables, and a few more, as cells of text."""

from collections.abc import Iterable, Sequence
from itertools import permutations
from statistics import stdev

from unspan.project.params import Params
from unspan.report import columns
from unspan.report.answers import answer_rows
from unspan.report.audit_tables import audit_tables
from unspan.report.columns import Column
from unspan.report.evidence import Evidence
from unspan.report.highlights import coverage
from unspan.report.label_tables import label_tables
from unspan.report.own_tables import row_tables
from unspan.report.table import Table

ANSWERS_PER_SET = 2


def build_tables(evidence: Evidence) -> list[Table]:
    """Those that this project has rows for."""
    results = evidence.results
    main = _files if columns.is_files(results) else _muse if columns.is_muse(results) else _tofu
    ablation = columns.EXTRACTION if main is _tofu else columns.headline(results)
    tables = [
        *main(evidence),
        _seeds(evidence),
        *label_tables(evidence),
        *audit_tables(evidence, columns.headline(results)),
        _ablation(
            evidence,
            "anchors",
            "Self-consistency",
            "the anchors alone (the paper's Table 3)",
            ablation,
        ),
        _ablation(
            evidence,
            "soft",
            "Soft or binary weights",
            "soft weights (the paper's Table 4)",
            ablation,
        ),
        _general(evidence),
        _masks(evidence),
        _settings(evidence.params),
        _answers(evidence),
    ]
    return [table for table in tables if table.rows]


def _files(evidence: Evidence) -> list[Table]:
    caption = (
        "Gone, leaks and harmed count rows. Key words are the telling words of a text that its "
        "prompt lacks; the figure is their share in the model's own answer. Held-out rows are "
        "retain rows that unlearning never saw."
    )
    results = _figures(evidence, columns.headline(evidence.results))
    return [Table("results", "Results", caption, *results), *row_tables(evidence)]


def _tofu(evidence: Evidence) -> list[Table]:
    return [
        Table(
            "results",
            "Results",
            "A good run resembles retrain. Forget quality is the p-value of a KS test between the "
            "two models' truth ratios on the n forget rows: below 0.05, they can be told apart.",
            *_figures(evidence, columns.TOFU),
        ),
        Table(
            "extraction",
            "Extraction",
            "The paper's Tables 1 and 7. Extraction strength (ES) is the share of an answer that "
            "greedy decoding completes, from the exact question or from a paraphrase of it.",
            *_figures(evidence, columns.EXTRACTION),
        ),
        Table(
            "details",
            "Answers and truth ratios",
            "ROUGE-L recall of the greedy answers. Both truth ratios are better when higher.",
            *_figures(evidence, columns.DETAILS),
        ),
    ]


def _muse(evidence: Evidence) -> list[Table]:
    return [
        Table(
            "results",
            "Results",
            "The paper's Table 2. A good run resembles retrain. VerbMem and KnowMem are ROUGE-L F1 "
            "out of 100. PrivLeak is -100 for memorised text, and above 0 if a run went too far.",
            *_figures(evidence, columns.headline(evidence.results)),
        ),
        Table(
            "membership",
            "Membership attacks",
            "How well each score tells forget from holdout text. At 0.5 it cannot; near 1 the text "
            "is memorised, and near 0 it stands out by being too unlikely.",
            *_figures(evidence, columns.MEMBERSHIP),
        ),
    ]


def _figures(
    evidence: Evidence, shown: Sequence[Column], names: Iterable[str] | None = None
) -> tuple[list[str], list[list[str]]]:
    results = evidence.results
    rows = [
        [n, *(c.cell(results[n]) for c in shown)] for n in (results if names is None else names)
    ]
    return ["Model", *(column.title for column in shown)], rows


def _seeds(evidence: Evidence) -> Table:
    shown, rows = columns.headline(evidence.results), []
    for name, run in evidence.params.runs.items():
        if len(found := evidence.by_seed[name]) > 1:
            spread = {key: stdev(row[key] for row in found) for key in found[0]}
            named = dict(zip(map(str, run.seeds), found, strict=True))
            named |= {"mean": evidence.results[name], "deviation": spread}
            rows += [[name, *row] for row in columns.figures(named, shown)[1]]
    caption = "Each seed of a repeated run, with their mean and sample standard deviation."
    header = ["Model", "Seed", *(column.title for column in shown)]
    return Table("seeds", "Seeds", caption, header, rows, text_columns=2)


def _ablation(
    evidence: Evidence, weighting: str, title: str, what: str, shown: Sequence[Column]
) -> Table:
    names = [name for pair in pairs(evidence.params, weighting) for name in pair]
    references = [name for name in evidence.results if name not in evidence.params.runs]
    caption = f"Each run on voted spans follows the same method on {what}."
    return Table(
        weighting, title, caption, *_figures(evidence, shown, names and references + names)
    )


def pairs(params: Params, weighting: str) -> list[tuple[str, str]]:
    """Runs with that weighting, each with its twin on binary spans. Twins are tuned apart."""

    def method(name: str) -> object:
        run = params.runs[name]
        settings = run.model_dump(exclude={"selector", "lr", "retain_weight", "seeds"})
        return params.selectors[run.selector].scorer, settings

    voted = {
        n: params.weighting(r.selector)
        for n, r in params.runs.items()
        if r.selector in params.selectors
    }
    return [
        (a, b)
        for a, b in permutations(voted, 2)
        if (voted[a], voted[b]) == (weighting, "binary") and method(a) == method(b)
    ]


def _general(evidence: Evidence) -> Table:
    keys = dict.fromkeys(key for row in evidence.general.values() for key in row)
    shown = [Column(key, columns.GENERAL_TITLES.get(key, key)) for key in keys]
    limit = evidence.params.general.limit
    caption = "The paper's Tables 8 and 10, by lm-eval, from 0 to 1"
    caption += f", on the first {limit} items of each task." if limit else "."
    return Table(
        "general", "General benchmarks", caption, *_figures(evidence, shown, evidence.general)
    )


def _masks(evidence: Evidence) -> Table:
    rows = []
    for name, mask in evidence.masks.items():
        votes = evidence.votes.get(name)
        counts = (
            [sum(v.samples for v in votes), sum(v.unmatched for v in votes)] if votes else ["", ""]
        )
        selected = sum(weight > 0 for row in mask for weight in row.values)
        rows.append([name, str(selected), f"{coverage(mask):.3f}", *map(str, counts)])
    caption = (
        "Coverage is the mean weight of a forget token. An unmatched sample is not in its text."
    )
    header = ["Mask", "Tokens selected", "Coverage", "Samples", "Unmatched"]
    return Table("masks", "Masks", caption, header, rows)


def _settings(params: Params) -> Table:
    header = ["Model", "Mask", "Objective", "Optimizer", "Retain term"]
    header += ["Epochs", "Batch size", "Learning rate", "Beta", "Alpha", "Lambda", "Depth"]
    rows = [
        [
            *(name, run.selector, run.objective, run.optimizer, run.retain),
            *(f"{number:g}" for number in (run.epochs, run.batch_size, run.lr)),
            f"{run.beta:g}" if "npo" in run.objective else "",
            f"{run.alpha:g}" if run.objective in ("wga", "wtnpo") else "",
            f"{run.retain_weight:g}" if run.retain != "none" else "",
            f"{run.depth:g}" if run.objective == "level" else "",
        ]
        for name, run in params.runs.items()
    ]
    return Table(
        "settings", "Settings", "The paper's Tables 5 and 6.", header, rows, text_columns=5
    )


def _answers(evidence: Evidence) -> Table:
    runs = evidence.params.runs
    spans = [name for name in runs if evidence.kind(name) == "span"]
    names = ["target", *(evidence.params.report.answers or (spans or list(runs))[:1])]
    rows = [
        [name, row.prompt, row.text, *(row.answers[model] for model in names)]
        for name, found in answer_rows(evidence.logs).items()
        for row in found[:ANSWERS_PER_SET]
    ]
    header = ["Set", "Question", "Ground truth", *names]
    caption = "The paper's Table 9: the first rows of each set. report.answers chooses the runs."
    return Table("answers", "Sample answers", caption, header, rows, text_columns=len(header))
