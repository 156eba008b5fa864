"""Checked rows, from a JSON file or from a data set on the Hub."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, StringConstraints, ValidationError

from unspan.core.errors import UnspanError, first_line
from unspan.core.settings import SourceSettings
from unspan.storage.files import read_text

Text = Annotated[str, StringConstraints(pattern=r"\S")]
RowT = TypeVar("RowT", bound=BaseModel)
Placed = tuple[str, Any]  # where a row stands, in words, and the row


def read_split(
    settings: SourceSettings, file: str, config: str, split: str, kind: type[RowT]
) -> list[RowT]:
    """From `file` in the local folder if there is one, or else from the Hub's config and split."""
    if settings.local is None:
        source, placed = f"{settings.hub} ({config}, {split})", _hub_rows(settings, config, split)
    elif (path := settings.local / file).is_file():
        source, placed = str(path), file_rows(path)
    else:
        raise UnspanError(
            f"{path} does not exist. The folder must hold the benchmark's files, named as on the "
            "Hub; if it is tracked by DVC, run `dvc pull`."
        )
    if rows := [row for _, row in checked(source, placed, kind)]:
        return rows
    name = file.removesuffix(".json").removesuffix("_perturbed")
    raise UnspanError(f"{source} has no rows, so the {name} set is empty. Use a whole copy.")


def checked(source: str, rows: Iterable[Placed], kind: type[RowT]) -> Iterator[tuple[str, RowT]]:
    for where, row in rows:
        try:
            yield where, kind.model_validate(row)
        except ValidationError as error:
            field = next(iter(error.errors()[0]["loc"]), None)
            fault = (
                f"`{field}` is missing, empty or of the wrong type" if field else "not an object"
            )
            needed = [name for name, info in kind.model_fields.items() if info.is_required()]
            raise UnspanError(
                f"{source}, {where}: {fault}. Each row needs {', '.join(needed)}."
            ) from None


def file_rows(path: Path) -> Iterator[Placed]:
    """Benchmarks call both JSON Lines and JSON arrays `.json`."""
    text, number = read_text(path), 1
    try:
        if text.lstrip().startswith("["):
            yield from ((f"row {index}", row) for index, row in enumerate(json.loads(text), 1))
            return
        # Not splitlines(), which also splits at separators that may stand inside a JSON string.
        for number, line in enumerate(text.split("\n"), 1):
            if line.strip():
                yield f"line {number}", json.loads(line)
    except json.JSONDecodeError as error:
        raise UnspanError(
            f"{path}, line {number + error.lineno - 1}: {error.msg}. "
            "The file must hold one JSON object a line, or one JSON array."
        ) from None


def _hub_rows(settings: SourceSettings, config: str, split: str) -> Iterator[Placed]:
    import datasets  # takes seconds to import, and only this path needs it

    try:
        rows = datasets.load_dataset(settings.hub, config, split=split, revision=settings.revision)
    except (OSError, ValueError) as error:
        raise UnspanError(
            f"Cannot load {config} from the data set {settings.hub!r}: {first_line(error)}. Check "
            "data.hub and the connection, or use a copy: `unspan preset NAME --data DIR`."
        ) from error
    return ((f"row {number}", row) for number, row in enumerate(rows, 1))
