"""The search that ends a purge. What it finds is noted, so that a later purge needs no text."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from unspan.erasure import workspace
from unspan.erasure.state import releases
from unspan.erasure.stores import Store
from unspan.erasure.traces import Traces
from unspan.project import paths

PROJECT, GIT = "The project", "Git"


@dataclass(frozen=True)
class Leftover:
    place: str
    name: str
    changed: int = 0  # when a file in the project was last written


def in_store(
    store: Store, traces: Traces, plain: Collection[str], before: Collection[Leftover]
) -> Iterator[Leftover]:
    """`plain` are the hashes of objects that hold nothing of a user's, such as a vocabulary."""
    passed_over = {store.objects.get(name) for name in plain}
    for path in store.files():
        if (item := Leftover(store.name, path)) in before:
            yield item
        elif traces.count and path not in passed_over:
            with store.open(path) as file:
                yield from [item] * traces.are_in(file)


def in_project(traces: Traces, cache: Store, before: Collection[Leftover]) -> Iterator[Leftover]:
    """Apart from data/input, which goes last."""
    if traces.count:
        folders = [Path(cache.root), *(item.folder for item in releases(Path()))]
        inside = [f.relative_to(Path.cwd()) for f in folders if f.is_relative_to(Path.cwd())]
        yield from map(_of_file, workspace.search_folder(Path(), traces, [paths.INPUT, *inside]))
        yield from (Leftover(GIT, name) for name in workspace.search_git(traces))
        return
    objects = {Leftover(GIT, name) for name in workspace.git_objects()}
    files = (Path(item.name) for item in before if item.place == PROJECT)
    present = objects | {_of_file(file) for file in files if file.exists()}
    yield from (item for item in before if item in present)


def _of_file(path: Path) -> Leftover:
    return Leftover(PROJECT, str(path), path.stat().st_mtime_ns)
