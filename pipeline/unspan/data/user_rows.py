"""A user's forget or retain rows, as examples."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, Self

from pydantic import model_validator

from unspan.core.errors import UnspanError
from unspan.core.examples import Example, row_id
from unspan.data.columns import Columns, ColumnSettings, find_columns, known_names
from unspan.data.files import ReadingSettings, file_rows, hub_rows
from unspan.data.messages import CONTEXT, Conversation, is_conversation
from unspan.data.rows import (
    MAX_ROWS,
    Placed,
    Unreadable,
    UnusableRow,
    cell_text,
    is_blank,
    require_within,
)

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


@dataclass(frozen=True)
class ReadRow:
    examples: list[Example]  # an empty row has none
    last_turns: Sequence[str] = ()  # those after the last answer
    unused: Mapping[str, Any] = field(default_factory=dict)  # cells, and fields of messages


class RowReader:
    """For the rows of one source."""

    def __init__(self, key: str, settings: ColumnSettings) -> None:
        self._columns = lru_cache(maxsize=1024)(
            partial(find_columns, settings=settings, key=f"{key}.columns")
        )
        self.unused: dict[str, None] = {}

    def read(self, row: Any) -> ReadRow:
        """It raises UnusableRow."""
        if is_blank(row) or (isinstance(row, Mapping) and all(map(is_blank, row.values()))):
            return ReadRow([])
        if isinstance(row, str):
            return ReadRow([Example("", "", cell_text(row, "text"))])
        if isinstance(row, list) and is_conversation(row):
            row = {"messages": row}
        if not isinstance(row, Mapping):
            raise UnusableRow(
                row.reason if isinstance(row, Unreadable) else "it must be an object or a text"
            )
        found = _read(row, self._columns(tuple(row)))
        self.unused |= dict.fromkeys(found.unused)
        return found


def to_examples(
    name: str, source: str, rows: Iterable[Placed], settings: ColumnSettings
) -> list[Example]:
    """Empty rows are passed over. If any other cannot be used, none is."""
    reader = RowReader(f"data.{name}", settings)
    examples: list[Example] = []
    faults: dict[str, list[str]] = {}
    unanswered = []
    for where, row in rows:
        try:
            found = reader.read(row)
        except UnusableRow as fault:
            faults.setdefault(str(fault), []).append(where)
            continue
        unanswered += [where] * any(found.last_turns)
        for example in found.examples:
            example_id = row_id(name, len(examples))
            examples.append(replace(example, example_id=example_id, origin=f"{source}, {where}"))
        require_within(source, len(examples), MAX_ROWS, "examples")
    if faults:
        raise UnspanError(explain_faults(source, faults))
    if not examples:
        raise UnspanError(f"{source} has no rows, so the {name} set is empty. Add some.")
    if reader.unused:
        print(f"{source}: did not use the column or field {', '.join(map(repr, reader.unused))}.")
    if unanswered:
        note = "did not use the messages after the last answer. To use them, add an answer"
        print(explain_faults(source, {note: unanswered}))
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


def _read(row: Mapping[str, Any], columns: Columns) -> ReadRow:
    subject = cell_text(row[columns.subject], columns.subject) if columns.subject else ""
    unused = {name: row[name] for name in row if name not in columns.used and name != NOTE}
    if conversation := _conversation(row, columns):
        turns, examples = conversation.turns, []
        for index in conversation.targets:
            asked = index > 0 and turns[index - 1][0] == "user"
            prompt, history = turns[index - 1][1] if asked else "", tuple(turns[: index - asked])
            examples.append(Example("", prompt, turns[index][1], subject or None, history))
        last_turns = [text for _, text in turns[conversation.targets[-1] + 1 :]]
        return ReadRow(examples, last_turns, unused | conversation.unused)
    prompt = "\n\n".join(filter(None, (cell_text(row[name], name) for name in columns.prompts)))
    text = cell_text(row[str(columns.text)], str(columns.text))
    if not text or (columns.needs_prompt and not prompt):
        empty = columns.prompts[0] if text else columns.text
        raise UnusableRow(f"`{empty}` is empty. Fill it in, or remove the row")
    return ReadRow([Example("", prompt, text, subject or None)], (), unused)


def _conversation(row: Mapping[str, Any], columns: Columns) -> Conversation | None:
    """TRL keeps one in two columns, of which only the second holds targets."""
    found, last = Conversation(), str(columns.messages or columns.text)
    lists = [name for name in (*columns.prompts, last) if is_conversation(row[name])]
    if not columns.messages and not lists:
        return None
    for name in (*columns.prompts, last):
        said = [{"role": "assistant" if name == last else "user", "content": row[name]}]
        if name in lists or columns.messages:
            found.add(row[name], name, is_context=name != last)
        elif name == last or not is_blank(row[name]):
            found.add(said, name)
    if not found.targets:
        raise UnusableRow(f"`{last}` has no assistant turn, and only those are targets. Add one")
    return found


def explain_faults(source: str, faults: Mapping[str, list[str]]) -> str:
    lines = []
    for fault, places in list(faults.items())[:NAMED_FAULTS]:
        more = f" and {len(places) - NAMED_FAULTS} more" if len(places) > NAMED_FAULTS else ""
        lines.append(f"{source}, {', '.join(places[:NAMED_FAULTS])}{more}: {fault}.")
    if others := sum(map(len, list(faults.values())[NAMED_FAULTS:])):
        lines.append(f"{others} more rows cannot be used.")
    return "\n".join(lines)
