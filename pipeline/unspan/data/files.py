"""The rows of a file, a folder or a data set on the Hub."""

import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any, Literal

import pyarrow as pa
import pyarrow.parquet as pq

from unspan.core.errors import UnspanError, first_line
from unspan.core.files import read_text
from unspan.core.settings import Encoding, Settings
from unspan.data.json_rows import json_rows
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
    path: Path, names: Collection[str], settings: ReadingSettings, key: str
) -> Iterable[Placed]:
    """`names` are the columns that mark a header, and `key` starts the names of `settings`.

    A row is a mapping, a bare text, or whatever else the file held in its place.
    """
    if not path.exists():
        raise UnspanError(f"{path} does not exist. Check the path; if DVC tracks it, `dvc pull`.")
    files = text_files(path) if path.is_dir() else [path]
    require_within(path, sum(file.stat().st_size for file in files), MAX_BYTES, "bytes")

    def text(file: Path) -> str:
        remedy = f"Save it as UTF-8, or set {key}encoding, such as cp1252 or UTF-16"
        if "\0" in (content := read_text(file, settings.encoding, remedy)):
            raise UnspanError(f"{file} is not {settings.encoding} text. {remedy}.")
        return content

    suffix = path.suffix.lower()
    if path.is_dir():
        return ((str(file.relative_to(path)), text(file)) for file in files)
    if suffix in EXCEL:
        return grid_rows(str(path), excel_grid(path, names, settings.sheet, key), names)
    if suffix == ".parquet":
        return _parquet_rows(path)
    if suffix in JSON:
        return _unwrapped(list(json_rows(path, text(path), as_typed=True)), names)
    if suffix not in (*TEXT, *DELIMITED):
        known = ", ".join((*DELIMITED, *JSON, ".parquet", *EXCEL, *TEXT))
        raise UnspanError(f"{path} is of a kind that unspan does not read. Save it as {known}.")
    content = text(path)
    if suffix in DELIMITED or _has_header(content, names):
        return grid_rows(str(path), delimited_grid(path, content, names), names)
    return _passages(content, settings.unit)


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


def _has_header(text: str, names: Collection[str]) -> bool:
    """Excel saves a table with tabs as .txt."""
    lines = text.split("\n", HEADER_WITHIN)[:HEADER_WITHIN]
    tabbed = [line.split("\t") for line in lines if "\t" in line.strip()]
    others = [re.split("[,;]", line) for line in lines[:1]]
    return find_header(tabbed, names)[1] > 0 or find_header(others, names)[1] > 1


def _passages(text: str, unit: str) -> Iterator[Placed]:
    pattern = {"line": r"\S.*", "paragraph": r"\S.*(?:\n[^\S\n]*\S.*)*", "file": r"(?s)\S.*"}[unit]
    line, counted = 1, 0
    for match in re.finditer(pattern, text):
        line, counted = line + text.count("\n", counted, match.start()), match.start()
        yield f"line {line}", match[0]


def _parquet_rows(path: Path) -> Iterator[Placed]:
    """A batch at a time, since a small file can unpack to more than there is memory for."""
    try:
        with pq.ParquetFile(path) as file:
            require_within(path, file.metadata.num_rows, MAX_ROWS, "rows")
            rows = (row for batch in file.iter_batches(1024) for row in batch.to_pylist())
            yield from ((f"row {number}", row) for number, row in enumerate(rows, 1))
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise UnspanError(
            f"{path} does not open as Parquet ({first_line(error)}). Save it again."
        ) from error


def _unwrapped(rows: list[Placed], names: Collection[str]) -> list[Placed]:
    """A JSON file of one object may be {"data": [rows]}, or a table by columns as pandas writes."""
    if len(rows) != 1 or not isinstance(whole := rows[0][1], dict):
        return rows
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
    require_within(name, len(rows), MAX_ROWS, "rows")
    return ((f"row {number}", row) for number, row in enumerate(rows, 1))
