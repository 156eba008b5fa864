"""What all artifacts have in common: a header with the format version, and an atomic write."""

import hashlib
import json
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from io import TextIOWrapper
from itertools import count
from pathlib import Path
from typing import Any, TextIO

from unspan.core.errors import UnspanError, first_line

FORMAT = 1
HEADER_KEY = "unspan"


def header(**fields: Any) -> str:
    return json.dumps({"format": FORMAT, **fields}, sort_keys=True)


def read_header(text: str | None, path: Path) -> dict[str, Any]:
    if text is None:
        raise UnspanError(f"{path} was not written by unspan. Rebuild it with `dvc repro`.")
    fields: dict[str, Any] = json.loads(text)
    if fields["format"] != FORMAT:
        raise UnspanError(
            f"{path} has format version {fields['format']}, and this unspan reads version "
            f"{FORMAT}. Upgrade unspan, or rebuild the file with `dvc repro`."
        )
    if fields.get("skipped"):
        raise UnspanError(
            f"{path} was not computed, because no run needs it. Add a run on that mask, or name "
            "the mask under report.masks, and run `dvc repro`."
        )
    return fields


def require(path: Path) -> Path:
    if not path.exists():
        raise UnspanError(
            f"{path} does not exist. Build it with `dvc repro`, or fetch it with `dvc pull`."
        )
    return path


def damaged(path: Path, error: Exception) -> UnspanError:
    return UnspanError(
        f"{path} is damaged, or is another kind of file ({first_line(error)}). "
        "Check the path, or restore the file with `dvc checkout --force`."
    )


def hash_files(files: Iterable[Path], salt: str = "") -> str:
    digest = hashlib.sha256(salt.encode())
    for path in files:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def remove(path: Path) -> None:
    """It follows no link."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def move_aside(path: Path, destination: Path) -> Path:
    """Numbered if `destination` is taken, so that nothing is overwritten."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    names = (destination.with_name(f"{destination.name}{number or ''}") for number in count())
    return path.rename(next(name for name in names if not name.exists()))


def gather_folders(sources: Sequence[Path], destinations: Sequence[Path]) -> None:
    """Move each folder. The first destination, which holds the others, appears whole."""
    with replacing(destinations[0]) as scratch:
        for source, destination in zip(sources, destinations, strict=True):
            place = scratch / destination.relative_to(destinations[0])
            place.parent.mkdir(exist_ok=True)
            shutil.move(source, place)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path for a file or folder, which becomes `path` only if the block ends well.

    .dvcignore hides the scratch name, so what a killed process leaves there is never hashed.
    """
    scratch = path.with_name(f"{path.name}.partial")
    path.parent.mkdir(parents=True, exist_ok=True)
    remove(scratch)
    try:
        yield scratch
        if path.is_dir():
            remove(path)
        scratch.replace(path)
    finally:
        remove(scratch)


@contextmanager
def open_text(
    path: Path, encoding: str | None = None, remedy: str = "Save it as UTF-8"
) -> Iterator[TextIO]:
    """A user's file, with plain line ends. Without an `encoding` it is UTF-8, -16 or -32."""
    with path.open("rb") as file:
        try:
            yield TextIOWrapper(file, encoding or json.detect_encoding(file.peek(4)))
        except UnicodeError as error:
            raise UnspanError(f"{path} is not {encoding or 'UTF-8'} text. {remedy}.") from error


def read_text(path: Path) -> str:
    with open_text(path) as file:
        return file.read()


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_fields(path: Path, **fields: Any) -> None:
    """A JSON artifact, which is all header."""
    write_text(path, header(**fields))


def read_fields(path: Path) -> dict[str, Any]:
    try:
        return read_header(require(path).read_text(), path)
    except (ValueError, KeyError, TypeError) as error:
        raise damaged(path, error) from error
