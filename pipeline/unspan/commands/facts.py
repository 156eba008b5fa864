"""`unspan facts`: what the request will erase, before anything is unlearned."""

from collections.abc import Sequence
from pathlib import Path

from rich.console import Console
from rich.table import Table
from rich.text import Text

from unspan.core.errors import UnspanError, printable
from unspan.erasure.handover import own_files
from unspan.erasure.state import require_text
from unspan.facts.corrections import read_corrections, write_corrections
from unspan.facts.table import Fact, entries, read_facts
from unspan.facts.words import find_all, is_same
from unspan.project import paths
from unspan.project.git_dvc import dvc
from unspan.project.links import drop_broken_links
from unspan.project.params import load_params

PLACES = 3  # rows that are named for each value


def show_facts(added: Sequence[str], struck: Sequence[str]) -> None:
    params = load_params()
    require_text(Path())
    if not params.needs_facts:
        raise UnspanError("No run of this project uses the facts. Add one with `objective: erase`.")
    if params.models["target"].finetune and not paths.TARGET.exists():
        raise UnspanError("The target is not fine-tuned yet. Run `dvc repro facts` first.")
    folder = own_files(params).local if added or struck else None
    if (added or struck) and not folder:
        raise UnspanError("Your changes need a place. Set data.folder to a folder of the project.")
    facts = _current()
    if folder:
        _require_known(facts, added, struck)
        write_corrections(folder, read_corrections(folder).changed(added, struck))
        facts = _current()
    _print(facts)


def _current() -> list[Fact]:
    drop_broken_links()
    dvc(Path(), "repro", "facts")
    return read_facts(paths.FACTS)


def _require_known(facts: Sequence[Fact], added: Sequence[str], struck: Sequence[str]) -> None:
    from unspan.core.artifacts import read_examples

    rows = read_examples(paths.FORGET)
    for value in added:
        if any(is_same(value, other) for other in struck):
            raise UnspanError(f"{value!r} is both added and struck. Choose one.")
        if not value.strip() or not any(find_all(value, row.all_text) for row in rows):
            raise UnspanError(
                f"No forget row says {value!r} in whole words. Check the spelling, or add a row "
                "that states it to the forget file."
            )
    for value in struck:
        if not any(is_same(value, entry[0].value) for entry in entries(facts)):
            raise UnspanError(f"{value!r} is not among the values. Copy it from `unspan facts`.")


def _print(facts: Sequence[Fact]) -> None:
    table = Table(box=None, pad_edge=False)
    for title in ("Whose", "Value", "Rows"):
        table.add_column(title, overflow="fold")
    for entry in sorted(entries(facts), key=lambda entry: entry[0].subject):
        rows = list(dict.fromkeys(fact.example_id for fact in entry))
        where = ", ".join(rows[:PLACES]) + f" and {len(rows) - PLACES} more" * (len(rows) > PLACES)
        table.add_row(*(Text(printable(x)) for x in (entry[0].subject, entry[0].value, where)))
    Console(highlight=False).print(table)
    print("\nChange the list with `unspan facts --add VALUE --strike VALUE`. Then: dvc repro")
