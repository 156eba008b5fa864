"""A user's forget or retain rows, as examples."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, Self

from pydantic import model_validator

from unspan.core.errors import UnspanError
from unspan.core.examples import Example, row_id
from unspan.data.columns import (
    Columns,
    ColumnSettings,
    UnusableRow,
    cell_text,
    cell_turns,
    find_columns,
    known_names,
)
from unspan.data.files import ReadingSettings, file_rows, hub_rows
from unspan.data.rows import MAX_ROWS, Placed, Unreadable, is_blank, require_within

NAMED_FAULTS = 10


class InputSettings(ReadingSettings):
    file: str | None = None
    hub: str | None = None
    config: str | None = None
    split: str | None = None
    revision: str | None = None
    columns: ColumnSettings = ColumnSettings()

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.file is None) == (self.hub is None):
            raise ValueError("set either `file` or `hub`")
        if self.file and (Path(self.file).is_absolute() or ".." in Path(self.file).parts):
            raise ValueError("`file` must be inside data.folder, where DVC notices its changes")
        return self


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
