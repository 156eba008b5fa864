"""DVC's cache and remotes: the objects that they hold, and the entries of their run caches."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from unspan.core.errors import first_line

Listing = list[tuple[str, str]]  # a folder's files, each with its hash and its name


@dataclass
class Store:
    name: str
    fs: Any  # DVC's file system
    root: str
    is_inside: bool = False  # the project's folder

    def files(self) -> list[str]:
        return list(self.fs.find(self.root)) if self.fs.exists(self.root) else []

    @cached_property
    def objects(self) -> dict[str, str]:
        """The path of each, by its hash."""
        placed = ((self.fs.relparts(path, self.root), path) for path in self._files)
        return {"".join(at[2:]): path for at, path in placed if at[:2] == ("files", "md5")}

    @cached_property
    def listings(self) -> dict[str, Listing]:
        found = {}
        for name in (name for name in self.objects if name.endswith(".dir")):
            try:
                entries = json.loads(self.read(self.objects[name]))
                found[name] = [(entry["md5"], entry["relpath"]) for entry in entries]
            except (ValueError, KeyError, TypeError):  # half written, or of another program
                found[name] = []
        return found

    @cached_property
    def runs(self) -> dict[str, dict[str, Any]]:
        """By path, each like a stage of dvc.lock."""
        own = (path for path in self._files if self.fs.relparts(path, self.root)[0] == "runs")
        return {path: parse_lock(self.read(path)) for path in own}

    def read(self, path: str, size: int = -1) -> bytes:
        with self.open(path) as file:
            return file.read(size)

    def open(self, path: str) -> IO[bytes]:
        file: IO[bytes] = self.fs.open(path, "rb")
        return file

    def remove(self, paths: Iterable[str]) -> None:
        for path in paths:
            self.fs.remove(path)

    @cached_property
    def _files(self) -> list[str]:
        return self.files()


@dataclass(frozen=True)
class Stores:
    cache: Store
    remotes: list[Store]
    unreached: dict[str, str]  # the other remotes, with the reason
    index: Path  # DVC's notes on this project, outside it, which hold the names of its files


@contextmanager
def open_stores(root: Path, with_remotes: bool) -> Iterator[Stores]:
    from dvc.repo import Repo  # takes a second to import

    with Repo(str(root)) as repo:
        folder = Path(repo.cache.local_cache_dir).resolve()
        inside = folder.is_relative_to(root.resolve())
        remotes, unreached = [], {}
        for name in repo.config["remote"]:
            if not with_remotes:
                unreached[name] = "add --remote"
                continue
            try:
                remotes.append(_remote(repo, name))
            except Exception as error:  # each kind of storage has errors of its own
                unreached[name] = first_line(error)
        cache = Store("The cache", repo.cache.local.fs, str(folder), inside)
        yield Stores(cache, remotes, unreached, Path(repo.site_cache_dir))


def parse_lock(content: bytes) -> dict[str, Any]:
    try:
        found = YAML(typ="safe").load(content)
    except YAMLError:
        return {}
    return found if isinstance(found, dict) else {}


def _remote(repo: Any, name: str) -> Store:
    remote = repo.cloud.get_remote(name)
    if remote.fs.version_aware:
        raise ValueError("it keeps its own versions of each file, which you must delete there")
    if not remote.fs.exists(remote.path):
        raise ValueError(f"{remote.path} is not there; if it is gone for good, remove the remote")
    store = Store(f"The remote {name}", remote.fs, remote.path)
    _ = store.listings, store.runs  # so that it fails now, if it will
    return store
