"""From the cells of a spreadsheet to rows, by way of its header."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from unspan.core.errors import UnspanError
from unspan.data.formats.rows import Placed, Unreadable, column_name, is_blank

HEADER_WITHIN = 50  # rows
Grid = Sequence[Sequence[Any]]


def find_header(grid: Grid, names: Collection[str]) -> tuple[int, int]:
    """The first row with the most of `names`, and how many it has. A title may stand above it."""
    found = ({*map(column_name, row)} & {*names} for row in grid[:HEADER_WITHIN])
    # Q and A make a header together. One letter alone is likelier a cell of data.
    counts = [len(row) - (sum(len(name) == 1 for name in row) == 1) for row in found] or [0]
    return counts.index(max(counts)), max(counts)


def width(row: Sequence[Any]) -> int:
    return max((index + 1 for index, cell in enumerate(row) if not is_blank(cell)), default=0)


def grid_rows(source: str, grid: Grid, names: Collection[str]) -> Iterator[Placed]:
    """Numbered as a spreadsheet does. With no known name, the first row of cells is the header."""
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
    for number, cells in enumerate(grid[top + 1 :], top + 2):
        if width(cells) > width(header):
            remedy = "Put quotes around a text that holds the separator, or name the last column"
            yield f"row {number}", Unreadable(f"it has more cells than the header. {remedy}")
        elif list(map(column_name, cells[: width(cells)])) != normal:  # joined files repeat it
            padded = [*cells, *[None] * len(header)]
            row = {
                name or f"number {index + 1}": cell
                for index, (name, cell) in enumerate(zip(header, padded, strict=False))
                if name or not is_blank(cell)
            }
            yield f"row {number}", row
