"""CSV and TSV."""

import csv
import io
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from unspan.core.errors import UnspanError
from unspan.data.formats.grid import HEADER_WITHIN, Grid, find_header, width
from unspan.data.formats.limits import MAX_BYTES, MAX_ROWS, require_within

SEPARATORS = ",;\t|"


def delimited_grid(path: Path, text: str, names: Collection[str]) -> Grid:
    """Cut at the separator that gives the best header."""
    csv.field_size_limit(MAX_BYTES)
    heads = {s: list(islice(_reader(text, s), HEADER_WITHIN)) for s in SEPARATORS}
    ranks = {separator: _rank(head, names) for separator, head in heads.items()}
    best = [separator for separator in SEPARATORS if ranks[separator] == max(ranks.values())]
    # They tie on a file of one column, whose lines are then whole texts.
    separator = (
        min(best, key=lambda s: sum(len(row) > 1 for row in _reader(text, s)))
        if best[1:]
        else best[0]
    )
    grid: list[list[str]] = []
    try:
        grid.extend(islice(_reader(text, separator, strict=True), MAX_ROWS + 1))
    except csv.Error as error:
        if separator != "\t":
            raise UnspanError(
                f"{path}, row {len(grid) + 1}: its quotes do not pair up ({error}). Put the text "
                'in quotes, and write each " inside it as "".'
            ) from None
        # TSV as its standard has it, in which a quote is a character like any other.
        print(f"{path}: row {len(grid) + 1} has a lone quote, so all quotes were read as text.")
        grid = list(islice(_reader(text, separator, quoting=csv.QUOTE_NONE), MAX_ROWS + 1))
    for number, row in enumerate(grid if separator == "\t" else [], 1):
        if any("\t" in cell and "\n" in cell for cell in row):
            raise UnspanError(
                f"{path}, row {number}: a quote there opens a cell that runs over tabs and lines, "
                "which may be other rows. Close the quote, or save the table as CSV."
            )
    require_within(path, len(grid), MAX_ROWS, "rows")
    return grid


def _reader(text: str, separator: str, **dialect: Any) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, **dialect)


def _rank(head: Grid, names: Collection[str]) -> tuple[int, int]:
    top, known = find_header(head, names)
    return known, width(head[top]) if head else 0
