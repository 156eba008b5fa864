"""The user's own forget and retain rows, as a benchmark."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any

from unspan.core.errors import UnspanError
from unspan.core.examples import FILE_SETS, Benchmark, Example, Question, row_id
from unspan.core.seeds import generator
from unspan.data.cells import cell_text, cell_turns
from unspan.data.columns import Columns, UnusableRow, find_columns, known_names
from unspan.data.formats.files import file_rows
from unspan.data.formats.hub import hub_rows
from unspan.data.formats.limits import MAX_ROWS, require_within
from unspan.data.formats.rows import Placed, Unreadable, is_blank
from unspan.data.settings import ColumnSettings, FileSettings, InputSettings

HOLD_OUT_FROM = 10  # rows; with fewer, unlearning needs them all
NAMED_FAULTS = 10


def own_benchmark(settings: FileSettings) -> Benchmark:
    forget = read_input("forget", settings.forget, settings.local or Path())
    retain = read_input("retain", settings.retain, settings.local or Path())
    return as_benchmark(forget, retain, settings.held_out)


def as_benchmark(forget: list[Example], kept: list[Example], share: float) -> Benchmark:
    retain, held_out = hold_out(kept, share)
    sets = zip(FILE_SETS, (forget, retain, held_out), strict=True)
    questions = [Question.about(name, row) for name, rows in sets for row in rows]
    return Benchmark(forget, retain, questions, held_out)


def read_input(name: str, settings: InputSettings, folder: Path) -> list[Example]:
    key = f"data.{name}"
    rows: Iterable[Placed]
    if settings.file:
        source = str(folder / settings.file)
        rows = file_rows(Path(source), known_names(settings.columns), settings, f"{key}.")
    else:
        source, remedy = str(settings.hub), f"Check {key}.hub, {key}.config and {key}.split"
        rows = hub_rows(source, settings.config, settings.split, settings.revision, remedy)
    return to_examples(name, source, rows, settings.columns)


def to_examples(
    name: str, source: str, rows: Iterable[Placed], settings: ColumnSettings
) -> list[Example]:
    """Empty rows are passed over. If any other cannot be used, none is."""
    unused: dict[str, None] = {}

    @cache
    def columns_of(names: tuple[str, ...]) -> Columns:
        columns = find_columns(names, settings, f"data.{name}.columns")
        unused.update(dict.fromkeys(column for column in names if column not in columns.used))
        return columns

    examples: list[Example] = []
    faults: dict[str, list[str]] = {}
    for where, row in rows:
        if is_blank(row) or (isinstance(row, Mapping) and all(map(is_blank, row.values()))):
            continue
        try:
            if isinstance(row, str):
                found = [Example("", "", cell_text(row, "text"))]
            elif isinstance(row, Mapping):
                found = list(_examples(row, columns_of(tuple(row))))
            else:
                raise UnusableRow(
                    row.reason if isinstance(row, Unreadable) else "it must be an object or a text"
                )
        except UnusableRow as fault:
            faults.setdefault(str(fault), []).append(where)
            continue
        for example in found:
            example_id = row_id(name, len(examples))
            examples.append(replace(example, example_id=example_id, origin=f"{source}, {where}"))
        require_within(source, len(examples), MAX_ROWS, "examples")
    if faults:
        raise UnspanError(_explain(source, faults))
    if not examples:
        raise UnspanError(f"{source} has no rows, so the {name} set is empty. Add some.")
    if unused:
        print(f"{source}: did not use the column {', '.join(map(repr, unused))}.")
    return examples


def hold_out(kept: list[Example], share: float) -> tuple[list[Example], list[Example]]:
    """The rows for unlearning, and those held out. A conversation or a repeat stays on one side."""
    rows = [list(row) for _, row in groupby(kept, key=lambda e: e.origin or e.example_id)]
    keys = ["".join(example.prompt + example.text for example in row) for row in rows]
    # By content, so that adding or moving a row changes few others.
    order = sorted(set(keys), key=lambda key: generator("held out", key).random())
    chosen = set(order[: round(share * len(order))] if len(order) >= HOLD_OUT_FROM else [])
    sides: tuple[list[Example], list[Example]] = ([], [])
    for key, row in zip(keys, rows, strict=True):
        sides[key in chosen].extend(row)
    return sides


def _examples(row: Mapping[str, Any], columns: Columns) -> Iterator[Example]:
    subject = cell_text(row[columns.subject], columns.subject) if columns.subject else ""
    if columns.messages:
        turns = cell_turns(row[columns.messages], columns.messages)
        for index in (index for index, (role, _) in enumerate(turns) if role == "assistant"):
            asked = index > 0 and turns[index - 1][0] == "user"
            prompt = turns[index - 1][1] if asked else ""
            yield Example("", prompt, turns[index][1], subject or None, (*turns[: index - asked],))
        return
    prompt = "\n\n".join(filter(None, (cell_text(row[name], name) for name in columns.prompts)))
    text = cell_text(row[str(columns.text)], str(columns.text))
    if not text or (columns.needs_prompt and not prompt):
        empty = columns.prompts[0] if text else columns.text
        raise UnusableRow(f"`{empty}` is empty. Fill it in, or remove the row")
    yield Example("", prompt, text, subject or None)


def _explain(source: str, faults: Mapping[str, list[str]]) -> str:
    lines = []
    for fault, places in list(faults.items())[:NAMED_FAULTS]:
        more = f" and {len(places) - NAMED_FAULTS} more" if len(places) > NAMED_FAULTS else ""
        lines.append(f"{source}, {', '.join(places[:NAMED_FAULTS])}{more}: {fault}.")
    if others := sum(map(len, list(faults.values())[NAMED_FAULTS:])):
        lines.append(f"{others} more rows cannot be used.")
    return "\n".join(lines)
