"""Which objects are this request's, in a cache or a remote that other projects may share.

DVC names an object by its content, so two projects hold some in common: a tokenizer, or what they
made of the same retain file. Those stay. A store does not say whose an object is, so that is worked
out from the project's lock files, from the run cache, and from the listings of folders.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, Literal

from unspan.erasure.stores import Listing, Store
from unspan.erasure.traces import Traces
from unspan.project import paths

# `plain` holds nothing of a user's. `retained` was computed from the retain rows alone.
Kind = Literal[
    "inputs", "id", "forget file", "retain file", "model", "retained", "computed", "plain", "other"
]
Kinds = dict[str, set[Kind]]  # by hash. `other` is a file that the user added to DVC
Entry = tuple[Path, str]  # a path in the project, and its hash

_RETAINED = (paths.RETAIN, paths.training_text("retrain"), paths.FACTORS, paths.MODELS / "retrain")
_PLAIN = re.compile(r"artifacts/(?:plan|ready/.*/method\.json|eval/.*\.general\.json)")
_SKIPPED = re.compile(rb'"skipped\\?": true')
PLACEHOLDER_BYTES = 4096


@dataclass(frozen=True)
class Removal:
    """What to take from one store."""

    store: Store
    files: list[str]
    shared: int = 0  # objects that stay, because another project has them too


class Ownership:
    def __init__(self, known: Kinds, copies: Collection[Path], traces: Traces) -> None:
        """`copies` are the files in data/ that `unspan import` made."""
        self._traces, self._searched = traces, dict[str, bool]()
        self.kinds, self._copies = {name: set(own) for name, own in known.items()}, copies

    def add(self, entries: Iterable[Entry]) -> None:
        for path, name in entries:
            self.kinds.setdefault(name, set()).add(self._kind(path))

    def trace(self, stores: Sequence[Store]) -> None:
        """Also the versions that no lock file names any more."""
        while True:
            count = sum(map(len, self.kinds.values()))
            for store in stores:
                self._add_listed(store)
            for store in stores:
                for run in () if self._has_twin(store) else store.runs.values():
                    self.add(entries_of(run, "outs") if self._is_ours(run) else ())
            if count == sum(map(len, self.kinds.values())):
                return

    def removal(self, store: Store) -> Removal:
        theirs = {name for name, kinds in self.kinds.items() if "other" in kinds}
        theirs |= self._listed_by_others(store)
        ours = [n for n in store.objects if n in self.kinds and not self._is_plain(n, store)]
        if self._has_twin(store):  # whose outputs cannot be told from these
            theirs |= {name for name in ours if not self.kinds[name] & {"inputs", "id"}}
        if not (retain := self._of("retain file")) or retain & theirs:
            theirs |= self._of("retained")
        # Listings go first, since DVC takes one as proof that its files are there.
        names = sorted(set(ours) - theirs, key=lambda name: not name.endswith(".dir"))
        runs = [
            path
            for path, run in store.runs.items()
            if self._is_ours(run) and not {n for _, n in entries_of(run, "deps")}.isdisjoint(names)
        ]
        files = [*runs, *(store.objects[name] for name in names)]
        if store.is_inside:  # such as a file that DVC was still copying
            unknown = store.objects.keys() - self.kinds.keys() - theirs
            files += [store.objects[name] for name in unknown if self._has_traces(name, store)]
        return Removal(store, files, len(ours) - len(names))

    def plain(self) -> set[str]:
        return self._of("plain")

    def _kind(self, path: Path) -> Kind:
        if path == paths.INPUT:
            return "inputs"
        if _PLAIN.match(path.as_posix()):
            return "plain"
        if path in _RETAINED:
            return "retained"
        if path == paths.EARLIER_MODEL or path.parent in (paths.MODELS, paths.RUNS):
            return "model"
        is_ours = path in self._copies or any(map(path.is_relative_to, paths.PURGED_WHOLE))
        return "computed" if is_ours else "other"

    def _add_listed(self, store: Store) -> None:
        for name, listing in store.listings.items():
            if name not in self.kinds and self._is_our_input(listing, store):
                self.kinds.setdefault(name, set()).add("inputs")
            for kind in tuple(self.kinds.get(name, ())):
                for child, file in listing:
                    self.kinds.setdefault(child, set()).add(_kind_within(kind, file))

    def _is_our_input(self, listing: Listing, store: Store) -> bool:
        """A copy of this project's folder has its id, and may be about somebody else by now."""
        ids = {child for child, file in listing if file == paths.REQUEST_ID.name}
        if not (ids & self._of("id") if ids else store.is_inside):
            return False
        return any(n in self.kinds or self._has_traces(n, store) for n in _forget_files(listing))

    def _has_traces(self, name: str, store: Store) -> bool:
        if name not in self._searched and name in store.objects:
            with store.open(store.objects[name]) as file:
                self._searched[name] = self._traces.are_in(file)
        return self._searched.get(name, False)

    def _is_ours(self, run: Mapping[str, Any]) -> bool:
        """It read something of this request's, and no rows of another's."""
        read = list(entries_of(run, "deps"))
        rows = [n for path, n in read if path == paths.INPUT or path.is_relative_to(paths.DATA)]
        computed = [n for path, n in read if self._kind(path) in ("inputs", "computed")]
        if rows:
            return all(n in self.kinds for n in rows) and not set(rows).isdisjoint(computed)
        return bool(computed) and all(name in self.kinds for name in computed)

    def _is_plain(self, name: str, store: Store) -> bool:
        if name in store.listings:
            return all(self._is_plain(child, store) for child, _ in store.listings[name])
        if "plain" in self.kinds.get(name, ()):
            return True
        is_output = name in store.objects and self.kinds[name] & {"computed", "retained"}
        content = store.read(store.objects[name], PLACEHOLDER_BYTES) if is_output else b""
        return len(content) < PLACEHOLDER_BYTES and bool(_SKIPPED.search(content))

    def _listed_by_others(self, store: Store) -> set[str]:
        others = (own for name, own in store.listings.items() if name not in self.kinds)
        return {child for listing in others for child, _ in listing}

    def _has_twin(self, store: Store) -> bool:
        """Whether another project there has the same forget files."""
        ours = self._of("forget file")
        others = (own for name, own in store.listings.items() if name not in self.kinds)
        return any(theirs and theirs <= ours for theirs in map(_forget_files, others))

    def _of(self, kind: Kind) -> set[str]:
        return {name for name, kinds in self.kinds.items() if kind in kinds}


def entries_of(stage: Mapping[str, Any], section: str) -> Iterator[Entry]:
    for entry in stage.get(section) or ():
        if isinstance(entry, dict) and "md5" in entry and "path" in entry:
            yield Path(entry["path"]), str(entry["md5"])


def _forget_files(listing: Listing) -> set[str]:
    return {child for child, file in listing if _kind_within("inputs", file) == "forget file"}


def _kind_within(folder: Kind, file: str) -> Kind:
    path = PurePosixPath(file)
    if folder == "inputs":
        named: dict[str, Kind] = {"forget": "forget file", "retain": "retain file"}
        is_id = file == paths.REQUEST_ID.name
        return "id" if is_id else named.get(path.parts[0].partition(".")[0], "computed")
    if path.name == "skipped.json":
        return "plain"
    if folder == "model":
        return "computed" if path.suffix == ".safetensors" or path.stem == "history" else "plain"
    return folder
