"""What a request on a user's own files inherits from the requests before it. It holds no text."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from unspan.core.files import damaged, read_fields, write_fields
from unspan.core.parquet import table_header
from unspan.corpus.erased import NOBODY, Erased


@dataclass(frozen=True)
class FirstModel:
    """The one that the first request started from."""

    source: dict[str, Any]
    dtype: str
    general: list[str]  # those of unspan's own general questions that it got right


@dataclass(frozen=True)
class EarlierRequest:
    id: str
    project: str  # its folder
    record: dict[str, Any] | None = None  # of its release
    purged: str | None = None  # the time


@dataclass(frozen=True)
class Earlier:
    erased: Erased = NOBODY
    first: FirstModel | None = None
    requests: list[EarlierRequest] = field(default_factory=list)

    def as_fields(self) -> dict[str, Any]:
        return {"earlier": _EARLIER.dump_python(self, mode="json")} if self.requests else {}


_EARLIER = TypeAdapter(Earlier)


def write_earlier(path: Path, earlier: Earlier) -> None:
    write_fields(path, **earlier.as_fields())


def read_earlier(path: Path) -> Earlier:
    """From a JSON file, or from the header of a table that `prepare` wrote."""
    fields = table_header(path) if path.suffix == ".parquet" else read_fields(path)
    try:
        return _EARLIER.validate_python(fields.get("earlier", {}))
    except ValidationError as error:
        raise damaged(path, error) from error
