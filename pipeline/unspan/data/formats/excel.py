"""Excel workbooks, with each cell as it was typed."""

import re
import warnings
import zlib
from collections.abc import Collection
from datetime import datetime
from decimal import ROUND_HALF_UP, Decimal, localcontext
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

from unspan.core.errors import UnspanError, first_line
from unspan.data.formats.grid import Grid, find_header
from unspan.data.formats.limits import MAX_SHEET_BYTES, require_within
from unspan.data.formats.rows import Unreadable, column_name


def excel_grid(path: Path, names: Collection[str], sheet: str | None, key: str) -> Grid:
    """Of several sheets with a header, it takes the one named like `key`'s last part."""
    values, formulas = _open(path, data_only=True), _open(path, data_only=False)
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
    return grids[chosen[0]]


def _open(path: Path, data_only: bool) -> Any:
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

    value, shown = cell.value, cell.number_format.replace("\\", "")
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
    if isinstance(value, datetime) and shown.lower() == "yyyy-mm-dd":
        return value.date().isoformat()
    if isinstance(value, int | float) and abs(value) < 1e15:  # Excel keeps 15 digits
        number = Decimal(f"{value:.15g}")
        if shown in ("General", "@"):
            return f"{number:f}"
        if digits := re.fullmatch(r"0+(?:\.(0+))?", shown):
            with localcontext(rounding=ROUND_HALF_UP):
                return f"{number:0{len(shown) + (value < 0)}.{len(digits[1] or '')}f}"
    return Unreadable(
        f"is stored as {value}, which Excel shows by the reader's region or the format {shown}. "
        "Format the cell as text and type it again, or save the sheet as CSV"
    )
