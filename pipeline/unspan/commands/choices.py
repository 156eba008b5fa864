"""The run or the selector that a command means."""

from collections.abc import Collection

from unspan.core.errors import UnspanError
from unspan.core.files import read_fields
from unspan.project import paths
from unspan.project.params import Params


def chosen_run(params: Params, name: str | None) -> str:
    """By default the one that the report's verdict is about, or else the first."""
    best = read_fields(paths.NOTES).get("best") if paths.NOTES.exists() else None
    return _among("run", name or (best if best in params.runs else None), params.runs)


def chosen_selector(params: Params, name: str | None) -> str:
    """By default that of the first run on spans, or else the first that is computed."""
    used = [run.selector for key, run in params.runs.items() if params.takes_spans(key)]
    return _among("selector", name or next(iter(used + params.built_masks), None), params.masks)


def _among(kind: str, name: str | None, names: Collection[str]) -> str:
    name = name or next(iter(names), "")
    if name not in names:
        raise UnspanError(f"params.yaml has no {kind} {name!r}. Choose from: {', '.join(names)}.")
    return name
