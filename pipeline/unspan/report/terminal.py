"""The table that ends a run."""

from collections.abc import Sequence
from pathlib import Path

from rich.console import Console
from rich.table import Table as Grid

from unspan.benchmarks.base import Benchmark
from unspan.benchmarks.columns import Results, Table, table_cells
from unspan.core.errors import printable


def print_results(
    benchmark: type[Benchmark], results: Results, notes: Sequence[str], page: Path
) -> None:
    cells = table_cells(results, benchmark.headline(results), keep_empty=True)
    print_table(Table("results", "Results", "", *cells))
    console = _console()
    for note in notes:
        console.print(printable(note), soft_wrap=True)
    console.print(f"Report: {page.resolve()}", soft_wrap=True)


def print_table(table: Table) -> None:
    grid = Grid(table.header[0], box=None, pad_edge=False)
    for title in table.header[1:]:
        grid.add_column(title.replace(" ", "\n", 1), justify="right")
    grid.columns[0].overflow = "fold"
    for row in table.rows:
        grid.add_row(*(cell or "-" for cell in row))
    _console().print(grid)


def _console() -> Console:
    return Console(markup=False, highlight=False, emoji=False)
