"""From one request to the next: the model to start from, and who must not come back."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from unspan.benchmarks.earlier import Earlier, EarlierRequest, FirstModel, read_earlier
from unspan.benchmarks.own_files import OwnFiles
from unspan.core.artifacts import read_examples
from unspan.core.errors import UnspanError
from unspan.core.examples import Example
from unspan.core.files import read_fields
from unspan.data.user_rows import read_input
from unspan.english.subjects import Subjects, is_proper, names
from unspan.erasure.state import is_purged, releases
from unspan.project import paths
from unspan.project.params import Params
from unspan.project.request_id import request_id
from unspan.verdict.records import read_questioning


def own_files(params: Params) -> OwnFiles:
    if not isinstance(params.data, OwnFiles):
        raise UnspanError(
            "This is for a request on your own files, and that project runs a benchmark."
        )
    return params.data


def forget_rows(root: Path, params: Params) -> list[Example]:
    """As they were unlearned, or else as they are in the file."""
    if (root / paths.FORGET).exists():
        return read_examples(root / paths.FORGET)
    data = own_files(params)
    return read_input("forget", data.forget, root / data.folder)


def people_in(rows: Sequence[Example]) -> list[str]:
    """A row's `subject` if that is a name, and otherwise the name that it asks about."""
    subjects = Subjects(rows)

    def person(row: Example) -> str:
        cell = row.subject or ""
        is_name = is_proper(cell) or names(cell, f"{row.prompt}\n{row.text}")
        return cell if is_name else subjects.of(row) * is_proper(subjects.of(row))

    return list(filter(None, dict.fromkeys(map(person, rows))))


def inherited(root: Path, params: Params) -> Earlier:
    """With the dates of the purges that have happened since."""
    data = own_files(params)
    if (root / paths.QUESTIONS).exists():
        earlier = read_earlier(root / paths.QUESTIONS)
    else:
        earlier = read_earlier(root / data.folder / data.earlier) if data.earlier else Earlier()
    return replace(earlier, requests=list(map(_as_now, earlier.requests)))


def handover(root: Path, params: Params) -> Earlier:
    """What the next request inherits. A purge stores it before it removes the text."""
    if is_purged(root):
        stored = read_earlier(root / paths.HANDOVER)
        *before, own = stored.requests
        own = replace(own, project=str(root.resolve()))
        return replace(stored, requests=list(map(_as_now, [*before, own])))
    earlier, released = inherited(root, params), releases(root)
    own = EarlierRequest(request_id(root), str(root.resolve()))
    return Earlier(
        erased=earlier.erased.including(people_in(forget_rows(root, params))),
        first=earlier.first or _first_model(root),
        requests=[*earlier.requests, replace(own, record=released[-1].record) if released else own],
    )


def source_fields(root: Path) -> dict[str, Any]:
    """Those of the model that the request started from."""
    source: dict[str, Any] = read_fields(root / paths.TARGET / "unspan.json")["source"]
    return source


def _first_model(root: Path) -> FirstModel | None:
    if not (root / paths.PROBES).exists():
        return None
    # These take seconds to import.
    from unspan.models.sources import Source, stored_dtype
    from unspan.verdict.earlier import general_known

    source, released = source_fields(root), releases(root)
    before = released[-1].record["models"]["before"] if released else None
    dtype = before["dtype"] if before else stored_dtype(Source.of(source))
    return FirstModel(source, dtype, general_known(read_questioning(root / paths.PROBES)))


def _as_now(request: EarlierRequest) -> EarlierRequest:
    root = Path(request.project)
    if is_purged(root):
        own = read_earlier(root / paths.HANDOVER).requests[-1]
        journal = read_fields(root / paths.PURGE) if (root / paths.PURGE).exists() else {}
        if own.id == request.id:
            return replace(request, record=request.record or own.record, purged=journal.get("done"))
    return request
