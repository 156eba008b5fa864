"""The rows of a file, a folder or a data set on the Hub."""

import re
from collections.abc import Collection, Iterable, Iterator
from functools import partial
from itertools import chain, dropwhile, groupby, islice
from pathlib import Path
from typing import Any, Literal

import pyarrow as pa
import pyarrow.parquet as pq

from unspan.core.errors import UnspanError, first_line
from unspan.core.settings import Encoding, Settings
from unspan.data.json_rows import WINDOW, json_rows
from unspan.data.rows import MAX_BYTES, MAX_ROWS, Placed, column_name, require_within
from unspan.data.spreadsheets import (
    HEADER_WITHIN,
    delimited_grid,
    excel_grid,
    find_header,
    grid_rows,
)

TEXT = (".txt", ".md")
DELIMITED = (".csv", ".tsv")
JSON = (".json", ".jsonl", ".ndjson")
EXCEL = (".xlsx", ".xlsm")


class ReadingSettings(Settings):
    """What a file cannot say of itself."""

    encoding: Encoding = "UTF-8"
    sheet: str | None = None
    unit: Literal["line", "paragraph", "file"] = "line"


def file_rows(
    path: Path, names: Collection[str], settings: ReadingSettings, key: str, limited: bool = True
) -> Iterable[Placed]:
    """`names` are the columns that mark a header, and `key` starts the names of `settings`.

    A row is a mapping, a bare text, or whatever else the file held in its place. The rows come as
    a stream, so a caller that does not keep them needs no `limited` size.
    """
    if not path.exists():
        raise UnspanError(f"{path} does not exist. Check the path; if DVC tracks it, `dvc pull`.")
    files = text_files(path) if path.is_dir() else [path]
    if limited:
        require_within(path, sum(file.stat().st_size for file in files), MAX_BYTES, "bytes")
    lines, suffix = partial(_lines, path, settings.encoding, key), path.suffix.lower()
    if path.is_dir():
        texts = ("".join(_lines(file, settings.encoding, key)) for file in files)
        return zip((str(file.relative_to(path)) for file in files), texts, strict=True)
    if suffix in EXCEL:
        return grid_rows(str(path), excel_grid(path, names, settings.sheet, key), names)
    if suffix == ".parquet":
        return _parquet_rows(path, limited)
    if suffix in JSON:
        return _unwrapped(json_rows(path, lines(WINDOW), as_typed=True), names)
    if suffix not in (*TEXT, *DELIMITED):
        known = ", ".join((*DELIMITED, *JSON, ".parquet", *EXCEL, *TEXT))
        raise UnspanError(f"{path} is of a kind that unspan does not read. Save it as {known}.")
    if suffix in DELIMITED or _has_header(list(islice(lines(), HEADER_WITHIN)), names):
        return grid_rows(str(path), delimited_grid(path, lines, names), names)
    return _passages(lines(), settings.unit)


def _lines(path: Path, encoding: str, key: str, longest: int = -1) -> Iterator[str]:
    """Without a byte-order mark, and with plain line ends. A line over `longest` comes in parts."""
    remedy = f"Save it as UTF-8, or set {key}encoding, such as cp1252 or UTF-16"
    fault = UnspanError(f"{path} is not {encoding} text. {remedy}.")
    try:
        with path.open(encoding=encoding) as file:
            for number, line in enumerate(iter(partial(file.readline, longest), "")):
                if "\0" in line:
                    raise fault
                yield line if number else line.removeprefix("\ufeff")
    except UnicodeError as error:
        raise fault from error


def text_files(folder: Path) -> list[Path]:
    """With 2 before 10. Hidden files, and those that Windows leaves behind, are not the user's."""
    files = [
        path
        for path in folder.rglob("*")
        if (path.is_symlink() or not path.is_dir())
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and path.name.lower() not in ("thumbs.db", "desktop.ini")
    ]
    if others := sorted(path for path in files if path.suffix.lower() not in TEXT):
        raise UnspanError(
            f"{others[0]} is not a {' or '.join(TEXT)} file, and a folder may hold only those. "
            "Move it out, or name one file instead of the folder."
        )
    return sorted(files, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), str(path)))


def _has_header(lines: list[str], names: Collection[str]) -> bool:
    """Excel saves a table with tabs as .txt."""
    tabbed = [line.split("\t") for line in lines if "\t" in line.strip()]
    others = [re.split("[,;]", line) for line in lines[:1]]
    return find_header(tabbed, names)[1] > 0 or find_header(others, names)[1] > 1


def _passages(lines: Iterable[str], unit: str) -> Iterator[Placed]:
    def passage(item: tuple[int, str]) -> object:
        """Equal for the lines of one."""
        return item[0] if unit == "line" else unit == "paragraph" and item[1].isspace()

    for _, group in groupby(enumerate(lines, 1), key=passage):
        if own := list(dropwhile(lambda item: not item[1].strip(), group)):
            yield f"line {own[0][0]}", "".join(line for _, line in own).strip()


def _parquet_rows(path: Path, limited: bool) -> Iterator[Placed]:
    """A batch at a time, since a small file can unpack to more than there is memory for."""
    try:
        with pq.ParquetFile(path) as file:
            if limited:
                require_within(path, file.metadata.num_rows, MAX_ROWS, "rows")
            rows = (row for batch in file.iter_batches(1024) for row in batch.to_pylist())
            yield from ((f"row {number}", row) for number, row in enumerate(rows, 1))
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise UnspanError(
            f"{path} does not open as Parquet ({first_line(error)}). Save it again."
        ) from error


def _unwrapped(stream: Iterator[Placed], names: Collection[str]) -> Iterable[Placed]:
    """A JSON file of one object may be {"data": [rows]}, or a table by columns as pandas writes."""
    rows = list(islice(stream, 2))
    if len(rows) != 1 or not isinstance(whole := rows[0][1], dict):
        return chain(rows, stream)
    known = [value for name, value in whole.items() if column_name(name) in names]
    lists = [value for value in whole.values() if isinstance(value, list)]
    inner: list[Any]
    wraps = len(lists) == 1 and (len(whole) == 1 or not _is_column(lists[0]))
    if not known and wraps:
        inner = lists[0]
    elif known and all(map(_is_column, known)):
        columns = {
            name: value if isinstance(value, dict) else dict(enumerate(value))
            for name, value in whole.items()
            if _is_column(value)
        }
        labels = dict.fromkeys(label for column in columns.values() for label in column)
        inner = [{name: column.get(label) for name, column in columns.items()} for label in labels]
    else:
        return rows
    return [(f"row {number}", row) for number, row in enumerate(inner, 1)]


def _is_column(value: Any) -> bool:
    """Unlike a list of messages."""
    return isinstance(value, dict) or (
        isinstance(value, list) and not any(isinstance(item, dict) for item in value)
    )


def hub_rows(
    name: str, config: str | None, split: str | None, revision: str | None, remedy: str
) -> Iterator[Placed]:
    """Without a `split`, the data set must have only one."""
    import datasets  # takes seconds to import, and only this path needs it

    try:
        rows = datasets.load_dataset(name, config, split=split, revision=revision)
    except (OSError, ValueError, datasets.exceptions.DatasetsError) as error:
        raise UnspanError(
            f"Cannot load {config or 'rows'} from the data set {name!r}: {first_line(error)}. "
            f"{remedy}."
        ) from error
    if split is None:
        if len(rows) > 1:
            raise UnspanError(f"The data set {name!r} has the splits {', '.join(rows)}. {remedy}.")
        (rows,) = rows.values()
    return ((f"row {number}", row) for number, row in enumerate(rows, 1))
