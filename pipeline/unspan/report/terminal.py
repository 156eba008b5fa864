"""The table that ends a run."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from rich.console import Console
from rich.table import Table

from unspan.core.examples import Metrics
from unspan.core.terminal import printable
from unspan.report.columns import headline


def print_results(results: Mapping[str, Metrics], notes: Sequence[str], page: Path) -> None:
    table, columns = Table("Model", box=None, pad_edge=False), headline(results)
    for column in columns:
        table.add_column(column.title.replace(" ", "\n", 1), justify="right")
    table.columns[0].overflow = "fold"
    for name, metrics in results.items():
        table.add_row(name, *(column.cell(metrics) or "-" for column in columns))
    console = Console(markup=False, highlight=False, emoji=False)
    console.print(table)
    for note in notes:
        console.print(printable(note), soft_wrap=True)
    console.print(f"Report: {page.resolve()}", soft_wrap=True)
