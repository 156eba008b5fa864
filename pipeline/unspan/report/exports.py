"""Tables as CSV and LaTeX, in which a user's text stays text."""

import csv
import io
import unicodedata
from collections.abc import Sequence

from unspan.benchmarks.columns import Table

_LATEX = {
    **{character: f"\\{character}" for character in "#$%&_{}"},
    # After the `\\` that ends a row, these would be read as its arguments.
    **{character: f"{{{character}}}" for character in "[]*"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}


def to_csv(table: Table) -> str:
    output = io.StringIO()
    writer = csv.writer(output)
    writer.writerow(map(_inert, table.header))
    for row in table.rows:
        writer.writerow([*map(_inert, row[: table.text_columns]), *row[table.text_columns :]])
    return output.getvalue()


def to_latex(table: Table) -> str:
    """A `tabular` for the booktabs package, to be `\\input` inside a `table`."""
    count = len(table.header)
    if table.text_columns == count:
        layout = rf"p{{\dimexpr\linewidth/{count}-2\tabcolsep}}" * count
    else:
        layout = "l" * table.text_columns + "r" * (count - table.text_columns)
    lines = [
        rf"\begin{{tabular}}{{{layout}}}",
        r"\toprule",
        _latex_row(table.header, count),
        r"\midrule",
        *(_latex_row(row, table.text_columns) for row in table.rows),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def _inert(text: str) -> str:
    """A spreadsheet would run a cell that opens like a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _latex_row(cells: Sequence[str], text_columns: int) -> str:
    numbers = (_latex_number(cell) for cell in cells[text_columns:])
    return " & ".join([*map(_latex_text, cells[:text_columns]), *numbers]) + r" \\"


def _latex_text(text: str) -> str:
    return "".join(" " if unicodedata.category(c) == "Cc" else _LATEX.get(c, c) for c in text)


def _latex_number(cell: str) -> str:
    digits, _, exponent = cell.partition("e")
    if exponent:
        return rf"${digits} \times 10^{{{int(exponent)}}}$"
    return f"${cell}$" if cell else "--"
