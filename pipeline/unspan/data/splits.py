"""A benchmark's checked rows, from a JSON file or from a data set on the Hub."""

from collections.abc import Iterable, Iterator
from typing import Annotated, TypeVar

from pydantic import BaseModel, StringConstraints, ValidationError

from unspan.core.errors import UnspanError
from unspan.core.files import read_text
from unspan.core.settings import SourceSettings
from unspan.data.files import hub_rows
from unspan.data.json_rows import json_rows
from unspan.data.rows import Placed

Text = Annotated[str, StringConstraints(pattern=r"\S")]
RowT = TypeVar("RowT", bound=BaseModel)


def read_split(
    settings: SourceSettings, file: str, config: str, split: str, kind: type[RowT]
) -> list[RowT]:
    """From `file` in the local folder if there is one, or else from the Hub's config and split."""
    if settings.local is None:
        remedy = "Check data.hub and the connection, or use a copy: `unspan preset NAME --data DIR`"
        source = f"{settings.hub} ({config}, {split})"
        placed = hub_rows(str(settings.hub), config, split, settings.revision, remedy)
    elif (path := settings.local / file).is_file():
        source, placed = str(path), json_rows(path, [read_text(path)])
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
            remedy = f"Each row needs {', '.join(needed)}" if needed else "Mend it"
            raise UnspanError(f"{source}, {where}: {fault}. {remedy}.") from None
