"""A user's forget or retain rows, as examples."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

from pydantic import model_validator

from unspan.core.errors import UnspanError
from unspan.core.examples import Example, row_id
from unspan.data.columns import (
    CONTEXT,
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
NOTE = "found"  # a column for the reader alone, in the files that unspan writes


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
    return to_examples(name, *placed_rows(f"data.{name}", settings, folder), settings.columns)


def placed_rows(
    key: str, settings: InputSettings, folder: Path, limited: bool = True
) -> tuple[str, Iterable[Placed]]:
    """With the name of their source. `key` is that of the settings."""
    if settings.file:
        path, names = folder / settings.file, known_names(settings.columns)
        return str(path), file_rows(path, names, settings, f"{key}.", limited)
    source, remedy = str(settings.hub), f"Check {key}.hub, {key}.config and {key}.split"
    return source, hub_rows(source, settings.config, settings.split, settings.revision, remedy)


class RowReader:
    """The examples of one source's rows."""

    def __init__(self, key: str, settings: ColumnSettings) -> None:
        self._key, self._settings = key, settings
        self._columns = lru_cache(maxsize=1024)(self._find_columns)
        self.unused: dict[str, None] = {}

    def examples(self, row: Any) -> list[Example]:
        """An empty row has none. It raises UnusableRow."""
        if is_blank(row) or (isinstance(row, Mapping) and all(map(is_blank, row.values()))):
            return []
        if isinstance(row, str):
            return [Example("", "", cell_text(row, "text"))]
        if isinstance(row, Mapping):
            return list(_examples(row, self._columns(tuple(row))))
        raise UnusableRow(
            row.reason if isinstance(row, Unreadable) else "it must be an object or a text"
        )

    def left_out(self, row: Any) -> tuple[list[str], dict[str, Any]]:
        """Of a row with examples: its turns after the last answer, and its unused cells."""
        if not isinstance(row, Mapping):
            return [], {}
        columns, last = self._columns(tuple(row)), []
        if columns.messages:
            turns, targets = cell_turns(row[columns.messages], columns.messages)
            last = [text for _, text in turns[targets[-1] + 1 :]]
        return last, {name: cell for name, cell in row.items() if name in self.unused}

    def _find_columns(self, names: tuple[str, ...]) -> Columns:
        columns = find_columns(names, self._settings, f"{self._key}.columns")
        self.unused |= dict.fromkeys(n for n in names if n not in {*columns.used, NOTE})
        return columns


def to_examples(
    name: str, source: str, rows: Iterable[Placed], settings: ColumnSettings
) -> list[Example]:
    """Empty rows are passed over. If any other cannot be used, none is."""
    reader = RowReader(f"data.{name}", settings)
    examples: list[Example] = []
    faults: dict[str, list[str]] = {}
    for where, row in rows:
        try:
            found = reader.examples(row)
        except UnusableRow as fault:
            faults.setdefault(str(fault), []).append(where)
            continue
        for example in found:
            example_id = row_id(name, len(examples))
            examples.append(replace(example, example_id=example_id, origin=f"{source}, {where}"))
        require_within(source, len(examples), MAX_ROWS, "examples")
    if faults:
        raise UnspanError(explain_faults(source, faults))
    if not examples:
        raise UnspanError(f"{source} has no rows, so the {name} set is empty. Add some.")
    if reader.unused:
        print(f"{source}: did not use the column {', '.join(map(repr, reader.unused))}.")
    return examples


def as_json_lines(examples: Iterable[Example]) -> str:
    """A file that reads back as these examples. Each one's `origin` becomes its note."""
    rows: list[dict[str, Any]] = []
    for example in examples:
        row: dict[str, Any] = {"text": example.text}
        if example.history:
            said = [*example.history, *[("user", example.prompt)] * bool(example.prompt)]
            earlier = [
                {"role": role, "content": text} | ({CONTEXT: True} if role == "assistant" else {})
                for role, text in said
            ]
            row = {"messages": [*earlier, {"role": "assistant", "content": example.text}]}
        elif example.prompt:
            row = {"question": example.prompt, "answer": example.text}
        more = {"subject": example.subject, NOTE: example.origin}
        rows.append(row | {name: value for name, value in more.items() if value})
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def _examples(row: Mapping[str, Any], columns: Columns) -> Iterator[Example]:
    subject = cell_text(row[columns.subject], columns.subject) if columns.subject else ""
    if columns.messages:
        turns, targets = cell_turns(row[columns.messages], columns.messages)
        for index in targets:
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


def explain_faults(source: str, faults: Mapping[str, list[str]]) -> str:
    lines = []
    for fault, places in list(faults.items())[:NAMED_FAULTS]:
        more = f" and {len(places) - NAMED_FAULTS} more" if len(places) > NAMED_FAULTS else ""
        lines.append(f"{source}, {', '.join(places[:NAMED_FAULTS])}{more}: {fault}.")
    if others := sum(map(len, list(faults.values())[NAMED_FAULTS:])):
        lines.append(f"{others} more rows cannot be used.")
    return "\n".join(lines)
