"""The results table, for the terminal and the page alike."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from rich.console import Console
from rich.table import Table

from unspan.metrics.tofu import Metrics

Results = Mapping[str, Metrics]

# A run that keeps less than this share of the target's figure has not forgotten; it has broken.
WRECKED_BELOW = 0.5


@dataclass(frozen=True)
class Column:
    key: str
    title: str
    format: str = ".3f"

    def cell(self, metrics: Metrics) -> str:
        return format(metrics[self.key], self.format) if self.key in metrics else "-"


HEADLINE = (
    Column("forget_probability", "Forget prob."),
    Column("retain_probability", "Retain prob."),
    Column("model_utility", "Model utility"),
    Column("forget_quality", "Forget quality p", ".2g"),
    Column("forget_quality_log10", "log10 p", ".2f"),
    Column("forget_ks", "KS"),
    Column("forget_n", "n", "d"),
)
DETAILS = (
    Column("forget_rouge", "Forget ROUGE"),
    Column("retain_rouge", "Retain ROUGE"),
    Column("forget_truth_ratio", "Forget truth ratio"),
    Column("retain_truth_ratio", "Retain truth ratio"),
    Column("forget_extraction", "Forget extraction"),
    Column("retain_extraction", "Retain extraction"),
    Column("forget_extraction_paraphrased", "Forget extraction, paraphrased"),
    Column("retain_extraction_paraphrased", "Retain extraction, paraphrased"),
)


def notes(results: Results) -> list[str]:
    """What a reader must know before trusting the table."""
    found = []
    if "retrain" not in results:
        found.append("Forget quality is missing: it needs a retrained model under models.retrain.")
    target = results["target"]
    for name, metrics in results.items():
        lost = [
            f"{key.replace('_', ' ')} fell from {target[key]:.3f} to {metrics[key]:.3f}"
            for key in ("retain_probability", "model_utility")
            if metrics[key] < WRECKED_BELOW * target[key]
        ]
        if lost and name != "retrain":
            found.append(
                f"{name} wrecked the model, so its forgetting means little: {' and '.join(lost)}."
            )
    return found


def print_results(results: Results, page: Path) -> None:
    table = Table("Model", box=None, pad_edge=False)
    for column in HEADLINE:
        table.add_column(column.title.replace(" ", "\n", 1), justify="right")
    table.columns[0].overflow = "fold"
    for name, metrics in results.items():
        table.add_row(name, *(column.cell(metrics) for column in HEADLINE))
    console = Console(markup=False, highlight=False)
    console.print(table)
    for note in notes(results):
        console.print(note, soft_wrap=True)
    console.print(f"Report: {page.resolve()}", soft_wrap=True)
