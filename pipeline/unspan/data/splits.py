"""A benchmark's checked rows, from a JSON file or from a data set on the Hub."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, StringConstraints, ValidationError, model_validator

from unspan.core.errors import UnspanError
from unspan.core.files import read_text
from unspan.core.settings import SourceSettings
from unspan.data.files import MissingSplitError, hub_rows
from unspan.data.json_rows import json_rows
from unspan.data.rows import Placed

Text = Annotated[str, StringConstraints(pattern=r"\S")]
RowT = TypeVar("RowT", bound=BaseModel)


class Document(BaseModel):
    text: str

    @model_validator(mode="before")
    @classmethod
    def _may_be_bare(cls, row: Any) -> Any:
        return {"text": row} if isinstance(row, str) else row


def read_split(
    settings: SourceSettings, file: str, config: str, split: str, kind: type[RowT]
) -> list[RowT]:
    """From `file` in the local folder if there is one, or else from the Hub's config and split."""
    if settings.local is not None:
        return read_copy(settings.local, file, kind)
    remedy = "Check data.hub and the connection, or use a copy: `unspan preset NAME --data DIR`"
    placed = hub_rows(str(settings.hub), config, split, settings.revision, remedy)
    return _some_rows(f"{settings.hub} ({config}, {split})", placed, file, kind)


def read_copy(folder: Path | None, file: str, kind: type[RowT]) -> list[RowT]:
    if folder is None:
        raise UnspanError(
            f"This benchmark needs your own copy of its files, such as {file}. Name their folder: "
            "`unspan preset NAME --data DIR`."
        )
    if not (path := folder / file).is_file():
        raise MissingSplitError(
            f"{path} does not exist. The folder must hold the benchmark's files, named as on the "
            "Hub; if it is tracked by DVC, run `dvc pull`."
        )
    return _some_rows(str(path), json_rows(path, [read_text(path)]), file, kind)


def _some_rows(source: str, placed: Iterable[Placed], file: str, kind: type[RowT]) -> list[RowT]:
    if rows := [row for _, row in checked(source, placed, kind)]:
        return rows
    name = file.rpartition(".")[0].removesuffix("_perturbed")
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
            remedy = f"Each row needs {', '.join(needed)}" if needed else "Mend it"
            raise UnspanError(f"{source}, {where}: {fault}. {remedy}.") from None
