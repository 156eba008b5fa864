"""The rows of a file, a folder or a data set on the Hub."""

import re
from collections.abc import Collection, Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Literal

import pyarrow as pa
import pyarrow.parquet as pq

from unspan.core.errors import UnspanError, first_line
from unspan.core.files import open_text
from unspan.core.settings import Encoding, Settings
from unspan.data.json_rows import WINDOW, json_rows
from unspan.data.json_tables import unwrapped
from unspan.data.rows import MAX_BYTES, MAX_ROWS, Placed, require_within
from unspan.data.spreadsheets import (
    HEADER_WITHIN,
    delimited_grid,
    excel_grid,
    filled_records,
    grid_rows,
)
from unspan.data.text_files import text_rows

TEXT = (".txt", ".md")
DELIMITED = (".csv", ".tsv")
JSON = (".json", ".jsonl", ".ndjson")
EXCEL = (".xlsx", ".xlsm")


class ReadingSettings(Settings):
    """What a file cannot say of itself."""

    encoding: Encoding | None = None
    sheet: str | None = None
    unit: Literal["line", "paragraph", "file"] | None = None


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
    if suffix not in (*JSON, *TEXT, *DELIMITED):
        known = ", ".join((*DELIMITED, *JSON, ".parquet", *EXCEL, *TEXT))
        raise UnspanError(f"{path} is of a kind that unspan does not read. Save it as {known}.")
    if limited:
        count = _least_rows(path, lines(), settings.unit in (None, "line"))
        require_within(path, count, MAX_ROWS, "rows")
    if suffix in JSON:
        return unwrapped(json_rows(path, lines(WINDOW), as_typed=True), names)
    if suffix in DELIMITED:
        return grid_rows(str(path), delimited_grid(path, lines, names), names)
    return text_rows(path, lines, names, settings.unit, key)


def _lines(path: Path, encoding: str | None, key: str, longest: int = -1) -> Iterator[str]:
    """A line over `longest` comes in parts."""
    with open_text(
        path, encoding, f"Save it as UTF-8, or set {key}encoding, such as cp1252"
    ) as file:
        yield from iter(partial(file.readline, longest), "")


def _least_rows(path: Path, lines: Iterable[str], by_line: bool) -> int:
    """Far faster than reading them. A file with few lines is not counted."""
    with path.open("rb") as file:
        if sum(part.count(b"\n") for part in iter(partial(file.read, WINDOW), b"")) < MAX_ROWS:
            return 0
    rows: Iterable[object] = (line for line in lines if line.strip()) if by_line else ()
    if path.suffix.lower() in JSON:
        rows = (line for line in lines if line[:1] + line.rstrip(" ,\n")[-1:] in ("{}", "[]"))
    elif path.suffix.lower() in DELIMITED:
        rows = islice(filled_records(lines), HEADER_WITHIN, None)
    return sum(1 for _ in islice(rows, MAX_ROWS + 1))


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


class MissingSplitError(UnspanError):
    """The data set can be read, and has no such part."""


def hub_rows(
    name: str, config: str | None, split: str | None, revision: str | None, remedy: str
) -> Iterator[Placed]:
    """Without a `split`, the data set must have only one."""
    import datasets  # takes seconds to import, and only this path needs it

    try:
        rows = datasets.load_dataset(name, config, split=split, revision=revision)
    except (OSError, ValueError, datasets.exceptions.DatasetsError) as error:
        # `datasets` has no class for this fault, and raises the same one for a gap in its cache.
        lacks_it = f"BuilderConfig '{config}' not found" in str(error)
        raise (MissingSplitError if lacks_it else UnspanError)(
            f"Cannot load {config or 'rows'} from the data set {name!r}: {first_line(error)}. "
            f"{remedy}."
        ) from error
    if split is None:
        if len(rows) > 1:
            raise UnspanError(f"The data set {name!r} has the splits {', '.join(rows)}. {remedy}.")
        (rows,) = rows.values()
    return ((f"row {number}", row) for number, row in enumerate(rows, 1))
