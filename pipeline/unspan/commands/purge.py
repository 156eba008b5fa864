"""`unspan purge`."""

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from unspan.benchmarks.earlier import Earlier, write_earlier
from unspan.core.errors import UnspanError, printable
from unspan.core.files import read_fields, remove, write_fields
from unspan.erasure import workspace
from unspan.erasure.handover import forget_rows, handover, own_files
from unspan.erasure.ownership import Ownership, Removal
from unspan.erasure.state import is_purged, now, releases
from unspan.erasure.stores import Store, Stores, open_stores
from unspan.erasure.traces import Traces
from unspan.project import paths
from unspan.project.params import Params, load_params

DONE, INCOMPLETE = 0, 1
NAMED = 10
UNRELEASED = (
    "Nothing has been released, and a purge removes every run. Run `unspan release DIR` first, or "
    "add --force."
)


def purge(yes: bool, with_remotes: bool, force: bool) -> int:
    """It returns the exit status. The hashes to remove are noted first, to outlast a kill."""
    params, root = load_params(), Path()
    own_files(params)
    is_allowed = force or releases(root) or is_purged(root)
    if yes and not is_allowed:
        raise UnspanError(UNRELEASED)
    here = workspace.Workspace(params)
    here.require_nothing_else()
    with open_stores(root, with_remotes) as stores:
        owned, places = _owned(here), [stores.cache, *stores.remotes]
        owned.trace(places)
        removals = list(map(owned.removal, places))
        print("Removing:" if yes else "With --yes, this would remove:")
        print(*_describe(here.removals(), removals), sep="\n")
        if not yes:
            print(*_out_of_reach(params, stores, None), *[UNRELEASED] * (not is_allowed), sep="\n")
            return DONE
        here.require_idle()
        traces, earlier = _traces(params), handover(root, params)
        kinds = {name: sorted(own) for name, own in owned.kinds.items()}
        write_fields(paths.PURGE, objects=kinds)
        write_earlier(paths.HANDOVER, earlier)
        for removal in removals:
            removal.store.remove(removal.files)
        left = {store.name: _search_store(store, traces, owned.plain()) for store in places}
    workspace.remove_experiments()
    remove(stores.index)
    for path in (path for path in here.removals() if path != paths.INPUT):
        workspace.remove_own(path)
    stray = _search_project(traces, stores)
    beyond = list(_out_of_reach(params, stores, traces, earlier))
    workspace.remove_own(paths.INPUT)
    is_done = not stores.unreached
    write_fields(paths.PURGE, objects={} if is_done else kinds, done=now() if is_done else None)
    print(printable("\n".join([*_report(traces, stray, left), *beyond])))
    return INCOMPLETE if stray or (with_remotes and stores.unreached) else DONE


def _owned(here: workspace.Workspace) -> Ownership:
    known = read_fields(paths.PURGE)["objects"] if paths.PURGE.exists() else {}
    owned = Ownership(known, here.copies())
    owned.add(here.entries())
    if paths.REQUEST_ID.exists():
        name = hashlib.md5(paths.REQUEST_ID.read_bytes(), usedforsecurity=False).hexdigest()
        owned.kinds.setdefault(name, set()).add("id")
    return owned


def _traces(params: Params) -> Traces:
    try:
        return Traces(forget_rows(Path(), params))
    except UnspanError:
        if not is_purged(Path()):
            raise
        return Traces([])


def _describe(own: Sequence[Path], removals: Sequence[Removal]) -> Iterator[str]:
    yield f"  In the project: {', '.join(map(str, own)) or 'nothing'}"
    yield f"  DVC's experiments: {len(workspace.experiments())} Git references"
    for removal in removals:
        shared = f". {removal.shared} stay, since other projects have them too" * (
            removal.shared > 0
        )
        yield f"  {removal.store.name}, {removal.store.root}: {len(removal.files)} files{shared}"


def _search_store(store: Store, traces: Traces, plain: set[str]) -> list[str]:
    passed_over, found = {store.objects.get(name) for name in plain}, []
    for path in store.files() if traces.count else ():
        if path not in passed_over:
            with store.open(path) as file:
                found += [path] * traces.are_in(file)
    return found


def _search_project(traces: Traces, stores: Stores) -> list[str]:
    if not traces.count:
        return []
    folders = [Path(stores.cache.root), *(item.folder for item in releases(Path()))]
    inside = [f.relative_to(Path.cwd()) for f in folders if f.is_relative_to(Path.cwd())]
    files = workspace.search_folder(Path(), traces, [paths.INPUT, *inside])
    return [*map(str, files), *(f"the Git object {name}" for name in workspace.search_git(traces))]


def _report(traces: Traces, stray: list[str], left: dict[str, list[str]]) -> Iterator[str]:
    if not traces.count:
        yield "No name or number is left to search for, so this went by DVC's hashes alone."
        return
    places = ", ".join(["the project", "Git", *(name.replace("The", "the", 1) for name in left)])
    found = "." if stray or any(left.values()) else ", and found none."
    yield f"Searched {places} for {traces.count} names, identifiers and texts{found}"
    if stray:
        yield f"These hold some. They are your own files, so remove them yourself: {_some(stray)}"
    for name, files in left.items():
        if files:
            yield f"{name} holds some in files that are not this request's alone: {_some(files)}"


def _out_of_reach(
    params: Params, stores: Stores, traces: Traces | None, earlier: Earlier | None = None
) -> Iterator[str]:
    yield "Out of its reach:"
    yield from (f"  The remote {name}: {why}." for name, why in stores.unreached.items())
    target, data = params.models["target"], own_files(params)
    if target.local != paths.EARLIER_MODEL:
        yield f"  The source model, {target.local or target.hub}, which still knows the facts."
    for request in earlier.requests[:-1] if earlier and traces else ():
        root = Path(request.project)
        if traces and any(workspace.search_folder(root / paths.INPUT, traces)):
            yield f"  The earlier request {root}, whose rows name these people. Purge it too."
    yield "  Your own corpus and files, exports outside the project, and the terminal's logs."
    if any(source and source.hub for source in (data.forget, data.retain, data.probes)):
        yield "  The data set on the Hub, and its copy in Hugging Face's cache."
    yield "  Other clones, backups, and any earlier versions that a remote's storage keeps."
    yield "  Git's history, which holds the params, figures and the hashes of files."


def _some(names: Sequence[str]) -> str:
    more = f", and {len(names) - NAMED} more" * (len(names) > NAMED)
    return f"{', '.join(names[:NAMED])}{more}."
