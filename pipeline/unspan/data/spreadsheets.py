"""CSV, TSV and Excel files: a grid of cells, and the rows under its header."""

import csv
import warnings
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from datetime import date, time
from itertools import chain, islice
from operator import ne
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

from unspan.core.errors import UnspanError, first_line
from unspan.data.excel_formats import regional_as_iso, shown
from unspan.data.rows import (
    MAX_BYTES,
    MAX_SHEET_BYTES,
    Placed,
    Unreadable,
    column_name,
    is_blank,
    require_within,
)

HEADER_WITHIN = 50  # rows
Grid = Sequence[Sequence[Any]]
Lines = Callable[[], Iterable[str]]  # each call reads the file from its start

SEPARATORS = ",;\t|"


def find_header(grid: Grid, names: Collection[str]) -> tuple[int, int]:
    """The first row with the most of `names`, and how many it has. A title may stand above it."""
    found = ({*map(column_name, row)} & {*names} for row in grid[:HEADER_WITHIN])
    # Q and A make a header together. One letter alone is likelier a cell of data.
    counts = [len(row) - (sum(len(name) == 1 for name in row) == 1) for row in found] or [0]
    return counts.index(max(counts)), max(counts)


def width(row: Sequence[Any]) -> int:
    return max((index + 1 for index, cell in enumerate(row) if not is_blank(cell)), default=0)


def grid_rows(
    source: str, rows: Iterable[Sequence[Any]], names: Collection[str]
) -> Iterator[Placed]:
    """Numbered as a spreadsheet does. With no known name, the first row of cells is the header."""
    rest = iter(rows)
    grid = list(islice(rest, HEADER_WITHIN))
    while not any(map(width, grid[-HEADER_WITHIN:])) and (more := [*islice(rest, HEADER_WITHIN)]):
        grid += more
    top, known = find_header(grid, names)
    if not known:
        top = next((index for index, row in enumerate(grid) if width(row)), len(grid))
    if titles := [str(index + 1) for index, row in enumerate(grid[:top]) if width(row)]:
        print(f"{source}: read row {', '.join(titles)} as a title above the header.")
    header = [
        "" if is_blank(cell) else str(cell).strip() for row in grid[top : top + 1] for cell in row
    ]
    normal = list(map(column_name, header[: width(header)]))
    if twice := [name for name in names if normal.count(name) > 1]:
        raise UnspanError(f"{source} has two columns named {twice[0]!r}. Rename one.")
    for number, cells in enumerate(chain(grid[top + 1 :], rest), top + 2):
        if (filled := width(cells)) > len(normal):
            remedy = "Put quotes around a text that holds the separator, or name the last column"
            yield f"row {number}", Unreadable(f"it has more cells than the header. {remedy}")
        elif filled < len(normal) or any(map(ne, map(column_name, cells), normal)):  # or it repeats
            padded = [*cells, *[None] * len(header)]
            row = {
                name or f"number {index + 1}": cell
                for index, (name, cell) in enumerate(zip(header, padded, strict=False))
                if name or not is_blank(cell)
            }
            yield f"row {number}", row


def delimited_grid(path: Path, lines: Lines, names: Collection[str]) -> Iterator[list[str]]:
    """Cut at the separator that gives the best header."""
    csv.field_size_limit(MAX_BYTES)
    heads = {s: list(islice(_reader(lines, s), HEADER_WITHIN)) for s in SEPARATORS}
    ranks = {separator: _rank(head, names) for separator, head in heads.items()}
    best = [separator for separator in SEPARATORS if ranks[separator] == max(ranks.values())]
    # They tie on a file of one column, whose lines are then whole texts.
    separator = (
        min(best, key=lambda s: sum(len(row) > 1 for row in _reader(lines, s)))
        if best[1:]
        else best[0]
    )
    if separator == "\t" and (lone := _lone_quote(lines)):
        # TSV as its standard has it, in which a quote is a character like any other.
        print(f"{path}: row {lone} has a lone quote, so all quotes were read as text.")
        yield from _reader(lines, separator, quoting=csv.QUOTE_NONE)
        return
    number = 0
    try:
        for number, row in enumerate(_reader(lines, separator, strict=True), 1):
            if separator == "\t" and any("\t" in cell and "\n" in cell for cell in row):
                raise UnspanError(
                    f"{path}, row {number}: a quote there opens a cell that runs over tabs and "
                    "lines, which may be other rows. Close the quote, or save the table as CSV."
                )
            yield row
    except csv.Error as error:
        raise UnspanError(
            f"{path}, row {number + 1}: its quotes do not pair up ({error}). Put the text "
            'in quotes, and write each " inside it as "".'
        ) from None


def filled_records(lines: Iterable[str]) -> Iterator[str]:
    """The last line of each row that is not empty, whatever the separator."""
    is_open = False
    for line in lines:
        is_open ^= line.count('"') % 2 == 1
        if not is_open and line.strip(f"{SEPARATORS} \n"):
            yield line


def _lone_quote(lines: Lines) -> int | None:
    """The first row of a TSV file that has one."""
    number = 1
    try:
        for _ in _reader(lines, "\t", strict=True):
            number += 1
    except csv.Error:
        return number
    return None


def _reader(lines: Lines, separator: str, **dialect: Any) -> Iterator[list[str]]:
    return csv.reader(lines(), delimiter=separator, skipinitialspace=True, **dialect)


def _rank(head: Grid, names: Collection[str]) -> tuple[int, int]:
    top, known = find_header(head, names)
    return known, width(head[top]) if head else 0


def excel_grid(path: Path, names: Collection[str], sheet: str | None, key: str) -> Grid:
    """Of several sheets with a header, it takes the one named like `key`'s last part."""
    values, formulas = _open_workbook(path, data_only=True), _open_workbook(path, data_only=False)
    grids = {page.title: _grid(page, formulas[page.title]) for page in values.worksheets}
    tables = [title for title, grid in grids.items() if find_header(grid, names)[1]] or list(grids)
    wanted = column_name(sheet or key.rstrip(".").rpartition(".")[2])
    chosen = [title for title in grids if column_name(title) == wanted] or ([] if sheet else tables)
    if len(chosen) != 1:
        raise UnspanError(
            f"{path} has the sheets {', '.join(grids)}. Save one alone, or set {key}sheet."
        )
    if len(grids) > 1:
        print(f"{path}: read the sheet {chosen[0]} only.")
    dates = (cell for cell in values[chosen[0]]._cells.values() if isinstance(cell.value, date))
    if first := next((cell for cell in dates if regional_as_iso(cell.number_format)), None):
        print(
            f"{path}: Excel shows dates such as {first.coordinate} by the reader's region, so they "
            "were read as year-month-day. If the model learned another form, type them as text."
        )
    return grids[chosen[0]]


def _open_workbook(path: Path, data_only: bool) -> Any:
    import openpyxl  # only this format needs it

    try:
        with ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        require_within(path, size, MAX_SHEET_BYTES, "bytes when unzipped")
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions
            return openpyxl.load_workbook(path, data_only=data_only)
    except (BadZipFile, KeyError, ValueError, ParseError, zlib.error) as error:
        raise UnspanError(
            f"{path} does not open as a workbook ({first_line(error)}). "
            "Save it again as .xlsx, without a password."
        ) from error


def _grid(values: Any, formulas: Any) -> Grid:
    # Not iter_rows, which fills in every cell up to the farthest that was ever formatted.
    cells = {at: cell for at, cell in formulas._cells.items() if cell.value is not None}
    grid: list[list[Any]] = [[] for _ in range(max((row for row, _ in cells), default=0))]
    for row, column in sorted(cells):
        grid[row - 1] += [None] * (column - 1 - len(grid[row - 1]))
        grid[row - 1].append(_as_typed(values.cell(row, column)))
    # A cell that is merged downwards, as subjects often are, holds for each of its rows.
    for merged in values.merged_cells.ranges:
        if (merged.min_row, merged.min_col) in cells and merged.min_col == merged.max_col:
            for cells_below in filter(None, grid[merged.min_row : merged.max_row]):
                cells_below += [None] * (merged.min_col - len(cells_below))
                cells_below[merged.min_col - 1] = grid[merged.min_row - 1][merged.min_col - 1]
    return grid


def _as_typed(cell: Any) -> str | Unreadable:
    from openpyxl.utils.escape import unescape

    value, form = cell.value, cell.number_format
    if value is None:
        # A formula's result is empty text, or was never computed.
        empty = cell.data_type in ("s", "str")
        return "" if empty else Unreadable("is a formula with no result. Type it as text")
    if cell.data_type == "e":
        return Unreadable(f"is the error {value}. Mend it")
    if isinstance(value, str):
        return unescape(value)
    if isinstance(value, bool):
        return str(value).upper()
    return (isinstance(value, int | float | date | time) and shown(value, form)) or Unreadable(
        f"is stored as {value}, and unspan cannot tell how the format {form} shows that. "
        "Format the cell as text and type it again, or save the sheet as CSV"
    )
