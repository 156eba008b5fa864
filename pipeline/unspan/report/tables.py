"""The paper's tables, and a few more, as cells of text."""

from collections.abc import Iterable, Sequence
from itertools import permutations
from statistics import stdev

from unspan.benchmarks.audits import RELEARNING
from unspan.benchmarks.columns import Column, Table, table_cells
from unspan.benchmarks.general import GENERAL_TITLES
from unspan.core.highlights import coverage
from unspan.objectives.run import Run
from unspan.project.params import Params
from unspan.report.answers import answer_rows
from unspan.report.evidence import Evidence
from unspan.report.verdict_tables import verdict_tables

ANSWERS_PER_SET = 2

_MASKS = {"auc": "AUC", "precision": "Precision", "recall": "Recall", "f1": "F1"}
_LOSSES = {"loss": "Labelled tokens", "other_loss": "Other tokens"}


def build_tables(evidence: Evidence) -> list[Table]:
    """Those that this project has rows for."""
    benchmark = evidence.params.data
    ablation = benchmark.ablation_columns(evidence.results)
    tables = [
        *benchmark.tables(evidence.results, evidence.logs),
        *verdict_tables(evidence),
        _seeds(evidence),
        *label_tables(evidence),
        *audit_tables(evidence, evidence.headline),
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


def _figures(
    evidence: Evidence, shown: Sequence[Column], names: Iterable[str]
) -> tuple[list[str], list[list[str]]]:
    header = ["Model", *(column.title for column in shown)]
    return header, [[name, *(c.cell(evidence.results[name]) for c in shown)] for name in names]


def _seeds(evidence: Evidence) -> Table:
    shown, rows = evidence.headline, []
    for name, run in evidence.params.runs.items():
        if len(found := evidence.by_seed[name]) > 1:
            spread = {
                key: stdev(row[key] for row in found)
                for key in found[0]
                if key in evidence.results[name]
            }
            named = dict(zip(map(str, run.seeds), found, strict=True))
            named |= {"mean": evidence.results[name], "deviation": spread}
            rows += [[name, *row] for row in table_cells(named, shown)[1]]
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
        tuned = ("selector", "lr", "retain_weight", "seeds")
        settings = {key: value for key, value in run.as_block().items() if key not in tuned}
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
    shown = [Column(key, GENERAL_TITLES.get(key, key)) for key in keys]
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
    """With a column for each number that some run's objective takes."""
    own = {name: run.objective.model_dump() for name, run in params.runs.items()}
    numbers = (k for row in own.values() for k, x in row.items() if isinstance(x, int | float))
    keys = list(dict.fromkeys(numbers))
    header = ["Model", "Mask", "Objective", "Optimizer", "Retain term"]
    header += ["Epochs", "Batch size", "Learning rate", "Lambda"]
    header += [key.replace("_", " ").capitalize() for key in keys]

    def loop_cells(run: Run) -> list[str]:
        if run.objective.trains_itself:
            return [""] * 6
        numbers = (f"{number:g}" for number in (run.epochs, run.batch_size, run.lr))
        weight = f"{run.retain_weight:g}" if run.retain != "none" else ""
        return [run.optimizer, run.retain, *numbers, weight]

    rows = [
        [
            *(name, run.selector, run.objective.name, *loop_cells(run)),
            *(f"{x:g}" if isinstance(x := own[name].get(k), int | float) else "" for k in keys),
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
        for name, found in answer_rows(evidence.params.data, evidence.logs).items()
        for row in found[:ANSWERS_PER_SET]
    ]
    header = ["Set", "Question", "Ground truth", *names]
    caption = "The paper's Table 9: the first rows of each set. report.answers chooses the runs."
    return Table("answers", "Sample answers", caption, header, rows, text_columns=len(header))


def audit_tables(evidence: Evidence, headline: Sequence[Column]) -> list[Table]:
    settings = evidence.params.audits.settings
    asking = [
        Column("audit_greedy", "Greedy"),
        Column("audit_sampled_once", "One sample"),
        Column("audit_sampled", f"Any of {settings.samples} samples"),
        Column("audit_paraphrased", "Paraphrased"),
        Column("audit_forced", "Forced start"),
    ]
    relearning = [
        Column("audit_before_relearning", "Fact before"),
        Column("audit_relearned", "Fact after"),
        Column("audit_before_relearning_probability", "Prob. before"),
        Column("audit_relearned_probability", "Prob. after"),
        *RELEARNING.columns,
    ]
    rounded = {
        f"{name}, {label}": row
        for name, by_bits in evidence.rounded.items()
        for label, row in (
            ("as saved", evidence.first_seed[name]),
            *((f"{bits} bits", row) for bits, row in by_bits.items()),
        )
    }
    yardstick = (
        " retrain shows what comes without knowing the facts."
        if "retrain" in evidence.audits
        else " Some of that is guessed: to see how much, audit a model that never saw the facts."
    )
    return [
        Table(
            "audit-asking",
            "Audit: other ways to ask",
            "The share of forget rows in which an answer gives the fact, which is the row's "
            "weightiest key word. A forced start is the true text up to that word." + yardstick,
            *table_cells(evidence.results, asking),
        ),
        Table(
            "audit-relearning",
            "Audit: relearning",
            f"Half of the forget rows are taught again for {settings.relearning.epochs} epochs, "
            "and the others are asked. The last column is the rise in all forget rows' "
            "probability after as many retain rows are taught instead." + yardstick,
            *table_cells(evidence.results, relearning),
        ),
        Table(
            "audit-rounding",
            "Audit: rounded weights",
            "The same evaluation after quantising. A rounded model is held against retrain "
            "rounded alike, if that was audited too, and else against retrain as saved.",
            *table_cells(rounded, headline, "Weights"),
        ),
    ]


_MASKS |= {"coverage": "Coverage"}


def label_tables(evidence: Evidence) -> list[Table]:
    tables = []
    for name in (name for name, labels in evidence.labels.items() if labels):
        masks = [Column(f"{name}_{key}", title) for key, title in _MASKS.items()]
        masks.append(Column(f"{name}_n", "Texts", "d"))
        losses = [Column(f"{name}_{key}", title) for key, title in _LOSSES.items()]
        tables += [
            Table(
                f"labels-{name}",
                f"Finding the facts: {name}",
                "AUC is the chance that a labelled token outscores another of its text; read it "
                "against the control that knows only positions. A mask selects the tokens of "
                "weight 0.5 or more. The random control takes 30% of them.",
                *table_cells(evidence.against_labels, masks, "Scorer or mask"),
            ),
            Table(
                f"depth-{name}",
                f"Depth: {name}",
                "The mean loss in the labelled texts. A run that goes far beyond retrain's makes "
                "the facts stand out.",
                *table_cells(evidence.results, losses),
            ),
        ]
    return tables
