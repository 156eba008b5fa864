"""A .txt or .md file, which holds passages or a table."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import dropwhile, groupby, islice
from pathlib import Path

from unspan.core.errors import UnspanError
from unspan.data.rows import Placed, column_name
from unspan.data.spreadsheets import (
    HEADER_WITHIN,
    SEPARATORS,
    Lines,
    delimited_grid,
    find_header,
    grid_rows,
)

# The line under a header, in Markdown and in what PowerShell or a database prints.
_RULE = re.compile(r"[\s|+]*:?--+:?(?:[\s|+]+:?--+:?)+[\s|+]*|\s*(?:\|\s*:?-+:?\s*)+\|\s*")


def text_rows(
    path: Path, lines: Lines, names: Collection[str], unit: str | None, key: str
) -> Iterator[Placed]:
    """With a `unit` it is text. Without, it is a table only if it opens with a header."""
    if unit:
        return _passages(lines(), unit)
    filled = ((number, line) for number, line in enumerate(lines(), 1) if line.strip())
    numbered = dict(islice(filled, HEADER_WITHIN))
    head = list(numbered.values())
    if len(head) > 1 and "|" in head[0] and _RULE.fullmatch(head[1]):
        return grid_rows(str(path), map(_markdown_cells, lines()), names)
    if head and _is_header(head[0], names):
        return grid_rows(str(path), delimited_grid(path, lines, names), names)
    if (place := _doubt(head, names)) is not None:
        raise UnspanError(
            f"{path} may be a table, going by line {list(numbered)[place]}. If it is, save it as "
            f".csv or .tsv. To read all of it as text, set {key}unit to line, paragraph or file."
        )
    return _passages(lines(), "line")


def _is_header(line: str, names: Collection[str]) -> bool:
    """A sentence may well have one of the names between its commas."""
    known = {s: find_header([line.split(s)], names)[1] for s in SEPARATORS if s in line.strip()}
    return any(count > (separator in ",;") for separator, count in known.items())


def _doubt(head: Sequence[str], names: Collection[str]) -> int | None:
    for place, line in enumerate(head):
        words = set(map(column_name, line.split()))
        is_aligned = len(words) > 1 and words <= {*names}
        is_underlined = words <= {*names} and "".join(head[place + 1 : place + 2]).startswith("--")
        is_listed = bool(re.match(r"\w+ +: ", line)) and column_name(line.split()[0]) in names
        is_printed = is_aligned or is_underlined or is_listed  # as PowerShell does
        if is_printed or _is_header(line, names) or _RULE.fullmatch(line):
            return place
    for separator in SEPARATORS if len(head) > 1 else ():
        is_prose = separator in ",;" and re.search(rf"{separator}\s|\d,\d{{3}}", head[0])
        rows = csv.reader((line.strip()[:10_000] for line in head), delimiter=separator)
        widths = set(map(len, rows))
        if not is_prose and len(widths) == 1 and min(widths) > 1:
            return 0
    return None


def _markdown_cells(line: str) -> list[str]:
    cells = [] if _RULE.fullmatch(line) else re.split(r"(?<!\\)\|", line.strip())
    return [cell.replace("\\|", "|").strip() for cell in cells]


def _passages(lines: Iterable[str], unit: str) -> Iterator[Placed]:
    def passage(item: tuple[int, str]) -> object:
        """Equal for the lines of one."""
        return item[0] if unit == "line" else unit == "paragraph" and item[1].isspace()

    for _, group in groupby(enumerate(lines, 1), key=passage):
        if own := list(dropwhile(lambda item: not item[1].strip(), group)):
            yield f"line {own[0][0]}", "".join(line for _, line in own).strip()
