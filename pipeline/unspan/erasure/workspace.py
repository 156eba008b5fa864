"""What a purge finds in the project's folder and in its Git repository."""

import io
import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import psutil

from unspan.core.errors import UnspanError
from unspan.core.files import read_fields
from unspan.erasure.ownership import Entry, entries_of
from unspan.erasure.record import RECORD
from unspan.erasure.stores import parse_lock
from unspan.erasure.traces import Traces
from unspan.project import paths
from unspan.project.git_dvc import git, git_blobs
from unspan.project.params import Params
from unspan.project.template import fingerprint

LOCK, DVC_TEMPORARY = Path("dvc.lock"), Path(".dvc/tmp")
EXPERIMENTS = "refs/exps/"
UNSEARCHED = (".git", ".venv", "__pycache__")


class Workspace:
    """Of the project in the current folder."""

    def __init__(self, params: Params) -> None:
        self._params = params
        self._locks = list(_lock_files())

    def entries(self) -> Iterator[Entry]:
        """The outputs that any version of a lock file names."""
        for path, lock in self._locks:
            for stage in (lock, *(lock.get("stages") or {}).values()):
                yield from ((path.parent / out, name) for out, name in entries_of(stage, "outs"))
                yield from (e for e in entries_of(stage, "deps") if e[0] == paths.INPUT)

    def copies(self) -> set[Path]:
        """The files that `unspan import` put into data/."""
        named = {(name, Path(entry.file)) for name, entry in self._params.span_files.items()}
        for _, lock in self._locks:
            for name, stage in (lock.get("stages") or {}).items():
                if name.startswith("select_file@"):
                    named |= {(name.partition("@")[2], p) for p, _ in entries_of(stage, "deps")}
        return {path for name, path in named if path.with_suffix("") == paths.INPUT.parent / name}

    def removals(self) -> list[Path]:
        """The inputs come last: after a kill they still say what to search for."""
        *others, inputs = paths.PURGED_WHOLE
        tracked = [*sorted(self.copies()), *others, inputs]
        beside = [p for own in tracked for p in own.parent.glob(f"{own.name}.*")]
        beside = [p for p in beside if p.suffix.startswith((".dvc", ".bak", ".partial"))]
        found = [*beside, LOCK, Path("dvc_plots"), DVC_TEMPORARY, *tracked]
        return [path for path in found if os.path.lexists(path)]

    def require_nothing_else(self) -> None:
        """Inside the folders that go."""
        own = [model.local for model in self._params.models.values()]
        for folder in paths.PURGED_WHOLE:
            if folder.is_symlink():
                raise UnspanError(
                    f"{folder} is a link to {folder.resolve()}, which may hold other files of "
                    "yours. Move this request's files into a real folder in the link's place."
                )
            models = [m for m in own if m and m != paths.EARLIER_MODEL and _is_within(m, folder)]
            for found in (*models, *(record.parent for record in folder.rglob(RECORD))):
                raise UnspanError(
                    f"{found} is a model of yours, and {folder} would go. Move it out."
                )

    def require_idle(self) -> None:
        """A stage that went on would write the text again."""
        here = Path.cwd()
        for process in psutil.process_iter(["cmdline", "cwd"], ad_value=None):
            words, folder = process.info["cmdline"] or [], process.info["cwd"]
            if words[1:3] == ["-m", "stages"] and folder and Path(folder).is_relative_to(here):
                raise UnspanError(
                    f"The stage {' '.join(words[3:5])} is running, as process {process.pid}. "
                    "Wait for it, or stop it and any queue: `dvc queue stop --kill`."
                )


def experiments() -> list[str]:
    return git(Path(), "for-each-ref", "--format=%(refname)", EXPERIMENTS).split()


def remove_experiments() -> None:
    for name in experiments():
        git(Path(), "update-ref", "--no-deref", "-d", name)


def search_folder(root: Path, traces: Traces, without: Sequence[Path] = ()) -> Iterator[Path]:
    """unspan's own files are passed over, since its questions name countries and authors."""
    shipped = _shipped(root)
    for folder, inner, files in os.walk(root):
        inner[:] = [n for n in inner if n not in UNSEARCHED and Path(folder, n) not in without]
        for path in (Path(folder, name) for name in files):
            name = path.relative_to(root).as_posix()
            if path.is_file() and not (
                name in shipped and shipped[name] == fingerprint(path.read_bytes())
            ):
                with path.open("rb") as file:
                    if traces.are_in(file):
                        yield path


def git_objects() -> list[str]:
    return git(Path(), "cat-file", "--batch-all-objects", "--batch-check=%(objectname)").split()


def search_git(traces: Traces) -> list[str]:
    """Every object of the repository, also those that no commit leads to."""
    shipped = set(_shipped(Path()).values())
    for _, content in _versions(paths.RELEASE.name):
        shipped |= set(json.loads(content)["files"].values())
    every = git_objects()
    return [
        name
        for name, content in zip(every, git_blobs(Path(), every), strict=True)
        if fingerprint(content) not in shipped and traces.are_in(io.BytesIO(content))
    ]


def _shipped(root: Path) -> dict[str, str]:
    return read_fields(root / paths.RELEASE)["files"] if (root / paths.RELEASE).exists() else {}


def _lock_files() -> Iterator[tuple[Path, dict[str, Any]]]:
    listed = git(Path(), "ls-files", "-z", "--cached", "--others", "--exclude-standard", "*.dvc")
    now = [LOCK, *map(Path, listed.split("\0"))]
    yield from ((path, parse_lock(path.read_bytes())) for path in now if path.is_file())
    yield from ((path, parse_lock(content)) for path, content in _versions(LOCK.name, ".dvc"))


def _versions(*endings: str) -> Iterator[tuple[Path, bytes]]:
    """Of files with such names, in every commit and experiment."""
    prefix = git(Path(), "rev-parse", "--show-prefix").strip()
    lines = git(Path(), "rev-list", "--all", "--reflog", "--objects").splitlines()
    named = (line.partition(" ")[::2] for line in lines)
    found = {
        n: Path(p.removeprefix(prefix))
        for n, p in named
        if p.startswith(prefix) and p.endswith(endings)
    }
    found = {name: path for name, path in found.items() if path != Path(".dvc")}
    return zip(found.values(), git_blobs(Path(), list(found)), strict=True)


def _is_within(path: Path, folder: Path) -> bool:
    return path.resolve().is_relative_to(folder.resolve())
