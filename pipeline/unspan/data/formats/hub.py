"""A data set on the Hugging Face Hub."""

from collections.abc import Iterator

from unspan.core.errors import UnspanError, first_line
from unspan.data.formats.limits import MAX_ROWS, require_within
from unspan.data.formats.rows import Placed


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
