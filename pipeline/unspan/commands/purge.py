"""`unspan purge`."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

from unspan.benchmarks.earlier import Earlier, write_earlier
from unspan.core.errors import UnspanError, printable
from unspan.core.files import read_fields, remove, write_fields
from unspan.erasure import workspace
from unspan.erasure.handover import forget_rows, handover, own_files
from unspan.erasure.leftovers import GIT, PROJECT, Leftover, in_project, in_store
from unspan.erasure.ownership import Kinds, Ownership, Removal
from unspan.erasure.state import is_purged, now, releases
from unspan.erasure.stores import Store, Stores, open_stores
from unspan.erasure.traces import Traces
from unspan.project import paths
from unspan.project.params import Params, load_params

DONE, INCOMPLETE = 0, 1
NAMED = 10
UNRELEASED = (
    "Nothing has been released, and a purge removes every run. Run `unspan release DIR` first, or "
    "add --force, as you must in a clone of the project that was released."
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
    journal = read_fields(paths.PURGE) if paths.PURGE.exists() else {}
    traces, before = _traces(params), [Leftover(**item) for item in journal.get("leftovers", [])]
    with open_stores(root, with_remotes) as stores:
        owned, places = (
            _owned(here, journal.get("objects", {}), traces),
            [stores.cache, *stores.remotes],
        )
        owned.trace(places)
        removals = list(map(owned.removal, places))
        print("Removing:" if yes else "With --yes, this would remove:")
        print(*_describe(here.removals(), removals), sep="\n")
        if not yes:
            print(*_out_of_reach(params, stores, None), *[UNRELEASED] * (not is_allowed), sep="\n")
            return DONE
        here.require_idle()
        earlier = handover(root, params)
        _note(owned, before)
        write_earlier(paths.HANDOVER, earlier)
        for removal in removals:
            removal.store.remove(removal.files)
        left = [item for s in places for item in in_store(s, traces, owned.plain(), before)]
    workspace.remove_experiments()
    for path in (stores.index, *(path for path in here.removals() if path != paths.INPUT)):
        remove(path)
    left += in_project(traces, stores.cache, before)
    left += [item for item in before if item.place.split()[-1] in stores.unreached]
    lines = [*_report(traces, places, left), *_out_of_reach(params, stores, traces, earlier)]
    _note(owned, left)
    remove(paths.INPUT)
    if not left and not stores.unreached:
        write_fields(paths.PURGE, done=journal.get("done") or now())
    print(printable("\n".join(lines)))
    return INCOMPLETE if left or (with_remotes and stores.unreached) else DONE


def _note(owned: Ownership, left: Sequence[Leftover]) -> None:
    kinds = {name: sorted(own) for name, own in owned.kinds.items()}
    write_fields(paths.PURGE, objects=kinds, leftovers=list(map(asdict, left)))


def _owned(here: workspace.Workspace, known: Kinds, traces: Traces) -> Ownership:
    owned = Ownership(known, here.copies(), traces)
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


def _report(traces: Traces, stores: Sequence[Store], left: Sequence[Leftover]) -> Iterator[str]:
    places = ", ".join([PROJECT, GIT, *(store.name for store in stores)]).replace("The ", "the ")
    if traces.count:
        found = "." if left else ", and found none."
        yield f"Searched {places} for {traces.count} names, identifiers and texts{found}"
    else:
        yield "No name is left to search for, so this went by hashes and by the last search."
    for place in dict.fromkeys(item.place for item in left):
        whose = "your own" if place in (PROJECT, GIT) else "not this request's alone"
        names = [item.name for item in left if item.place == place]
        yield f"{place} still holds some, in files that are {whose}: {_some(names)}"
    if left:
        yield "Remove those yourself, or purge their own project. Then run this again."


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
