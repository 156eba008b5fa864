"""The table that ends a run."""

from collections.abc import Sequence
from pathlib import Path

from rich.console import Console
from rich.table import Table

from unspan.benchmarks.base import Benchmark
from unspan.benchmarks.columns import Results
from unspan.core.errors import printable


def print_results(
    benchmark: type[Benchmark], results: Results, notes: Sequence[str], page: Path
) -> None:
    table, columns = Table("Model", box=None, pad_edge=False), benchmark.headline(results)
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
