"""Which columns hold a row's prompt, text, messages and subject, and what their cells say."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Any

from unspan.core.examples import Turn
from unspan.core.settings import Settings
from unspan.data.rows import Unreadable, column_name

_PROMPTS = ("question", "questions", "prompt", "prompts", "instruction", "input", "query", "q")
_ANSWERS = ("answer", "answers", "completion", "completions", "response", "output", "a")
_DOCUMENTS = ("text", "document", "passage", "content")
_MESSAGES = ("messages", "conversation", "conversations")
_SUBJECTS = ("subject", "subjects")

CONTEXT = "context"  # marks an assistant's message that only leads up to a later one

_ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "gpt", "model"), "assistant"),
    "tool": "tool",
}


class ColumnSettings(Settings):
    prompt: str | None = None
    text: str | None = None
    messages: str | None = None
    subject: str | None = None


class UnusableRow(Exception):
    """Says what is wrong with a row, and the remedy. The reader adds the file and the row."""


@dataclass(frozen=True)
class Columns:
    prompts: tuple[str, ...] = ()  # two for an instruction and its input
    text: str | None = None
    messages: str | None = None
    subject: str | None = None

    @property
    def used(self) -> set[str]:
        return {name for name in (*self.prompts, self.text, self.messages, self.subject) if name}

    @property
    def needs_prompt(self) -> bool:
        """A `text` without a prompt is a document, but an answer without one has lost it."""
        return bool(self.prompts) and column_name(self.text) not in _DOCUMENTS


def known_names(settings: ColumnSettings) -> set[str]:
    named = (column_name(name) for name in settings.model_dump().values() if name)
    return {*_PROMPTS, *_ANSWERS, *_DOCUMENTS, *_MESSAGES, *_SUBJECTS, *named}


def find_columns(names: Sequence[str], settings: ColumnSettings, key: str) -> Columns:
    """A name in `settings` overrules the usual ones."""
    taken = {column_name(name) for name in settings.model_dump().values() if name}

    present = set(map(column_name, names))
    if {"role", "content"} <= present and not taken:
        raise UnusableRow('it is one message. Write each conversation as {"messages": [...]}')
    if "q" not in present:
        taken.add("a")  # more likely one of the options A to D

    def all_of(role: str, usual: Sequence[str]) -> list[str]:
        if not (named := getattr(settings, role)):
            return [name for name in names if column_name(name) in {*usual} - taken]
        if found := [name for name in names if column_name(name) == column_name(named)]:
            return found
        raise UnusableRow(f"it has no column {named!r}, only {_listed(names)}. Mend {key}.{role}")

    def one(role: str, found: Sequence[str]) -> str | None:
        if len(found) > 1:
            raise UnusableRow(
                f"{_listed(found)} could each be the {role}. Name one as {key}.{role}"
            )
        return next(iter(found), None)

    subject = one("subject", all_of("subject", _SUBJECTS))
    prompts, answers = all_of("prompt", _PROMPTS), all_of("text", _ANSWERS)
    messages = [] if settings.text else all_of("messages", _MESSAGES)
    if messages and (settings.messages or not answers):
        return Columns(messages=one("messages", messages), subject=subject)
    if messages:
        raise UnusableRow(
            f"it has both {_listed(messages + answers)}. Name one, as {key}.messages or {key}.text"
        )
    text = one("text", answers or all_of("text", _DOCUMENTS))
    if text is None or (answers and not prompts and not settings.text):
        raise UnusableRow(
            f"it has the columns {_listed(names)}. It needs question and answer, prompt and "
            f"completion, messages, or text; name others as {key}.prompt and {key}.text"
        )
    if sorted(map(column_name, prompts)) == ["input", "instruction"]:
        prompts.sort(key=column_name, reverse=True)
    else:
        one("prompt", prompts)
    return Columns(tuple(prompts), text, subject=subject)


def _listed(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:40]) for name in names[:12])


def cell_text(cell: Any, name: str) -> str:
    """Without outer whitespace, and with plain line ends."""
    if isinstance(cell, Unreadable):
        raise UnusableRow(f"`{name}` {cell.reason}")
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return ""
    if not isinstance(cell, str | int | float | Decimal | date):
        raise UnusableRow(f"`{name}` holds a {type(cell).__name__}. It must be one text")
    if isinstance(cell, bool):
        return json.dumps(cell)
    text = str(cell).replace("\r\n", "\n").replace("\r", "\n").strip()
    try:
        text.encode()
    except UnicodeEncodeError:
        raise UnusableRow(
            f"`{name}` holds half of a surrogate pair. Remove or complete it"
        ) from None
    return text


def cell_turns(cell: Any, name: str) -> tuple[list[Turn], list[int]]:
    """From OpenAI's `role` and `content`, or from ShareGPT's `from` and `value`.

    They come with the places of those that are targets.
    """
    shape = f'`{name}` must be a list like [{{"role": "user", "content": "Hello"}}]'
    try:
        messages = (
            json.loads(cell, parse_int=str, parse_float=str) if isinstance(cell, str) else cell
        )
    except (ValueError, RecursionError):
        raise UnusableRow(f"{shape}, in JSON") from None
    if not isinstance(messages, list) or not all(isinstance(m, dict) for m in messages):
        raise UnusableRow(shape)
    turns = [_turn(message, number) for number, message in enumerate(messages, 1)]
    answers = (place for place, (role, _) in enumerate(turns) if role == "assistant")
    if not (targets := [place for place in answers if messages[place].get(CONTEXT) is not True]):
        raise UnusableRow(f"`{name}` has no assistant turn, and only those are targets. Add one")
    return turns, targets


def _turn(message: dict[str, Any], number: int) -> Turn:
    fields = {column_name(name): value for name, value in message.items()}
    role = column_name(fields.get("role") or fields.get("from"))
    if role not in _ROLES:
        raise UnusableRow(f"message {number} has the role {role!r}. Use system, user or assistant")
    content = fields.get("content", fields.get("value"))
    if isinstance(content, list) and all(
        isinstance(part, dict) and isinstance(part.get("text"), str) for part in content
    ):
        content = "".join(part["text"] for part in content)
    text = cell_text(content, f"message {number}")
    if not text and _ROLES[role] == "assistant":
        raise UnusableRow(
            f"message {number}, the assistant's, has no text. Fill it in or remove it"
        )
    return _ROLES[role], text
