"""A conversation, as OpenAI, ShareGPT, Anthropic, Gemini and TRL store one."""

import ast
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from unspan.core.examples import Turn
from unspan.core.markup import marked_up
from unspan.data.rows import Typed, UnusableRow, cell_text, column_name, is_blank

CONTEXT = "context"  # marks an assistant's message that only leads up to a later one

_ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "gpt", "model", "function call"), "assistant"),
    **dict.fromkeys(("tool", "function", "observation", "ipython"), "tool"),
}
_KEY = r"""['"](?:role|content)['"]:"""
_OPENS_MESSAGES = re.compile(rf"\s*\[\{{{_KEY}.*{_KEY}", re.DOTALL)
_TEXTS = ("content", "value", "text", "parts", "refusal")
_THOUGHTS = ("reasoning content", "reasoning", "thinking")
_CALLS = ("tool calls", "function call")
_WITHOUT_TEXT = ("role", "from", "id", "tool call id", "type", "weight", CONTEXT)


@dataclass
class Conversation:
    turns: list[Turn] = field(default_factory=list)
    targets: list[int] = field(default_factory=list)  # the places of the turns to learn from
    unused: dict[str, str] = field(default_factory=dict)  # the messages' other fields

    def add(self, cell: Any, name: str, is_context: bool = False) -> None:
        if (messages := as_messages(cell)) is None:
            raise UnusableRow(
                f'`{name}` must be a list like [{{"role": "user", "content": "Hello"}}]'
            )
        for message in messages:
            self._add(message, is_context)

    def _add(self, message: Mapping[str, Any], is_context: bool) -> None:
        where = f"message {len(self.turns) + 1}"
        fields = {column_name(name): value for name, value in message.items()}
        role = column_name(fields.get("role") or fields.get("from"))
        if role not in _ROLES:
            raise UnusableRow(f"{where} has the role {role!r}. Use system, user or assistant")
        said = _Said(where)
        for name, value in message.items():
            if not said.take(column_name(name), value) and _holds_text(name, value):
                self.unused[name] = f"{self.unused.get(name, '')}\n{value}".strip()
        is_context = is_context or fields.get(CONTEXT) is True or fields.get("weight") in (0, "0")
        is_target = _ROLES[role] == "assistant" and not is_context
        needs_text = is_target or _ROLES[role] == "user" or fields.keys().isdisjoint(_TEXTS)
        if needs_text and not said.text and not any(map(fields.get, _CALLS)):
            raise UnusableRow(f"{where} has no text under `content`. Fill it in or remove it")
        self.targets += [len(self.turns)] * bool(is_target and said.text)
        self.turns.append((_ROLES[role], said.text))


def as_messages(cell: Any) -> list[dict[str, Any]] | None:
    """In a table's cell they are JSON, or Python as pandas and NumPy write it."""
    if isinstance(cell, str) and cell.lstrip().startswith("["):
        for parse in (_from_json, ast.literal_eval, _from_numpy):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                return as_messages(parse(cell.strip()))
    return cell if isinstance(cell, list) and all(isinstance(m, dict) for m in cell) else None


def is_conversation(cell: Any) -> bool:
    """Unlike an answer that is a list of something else."""
    if isinstance(cell, str) and _OPENS_MESSAGES.match(cell):
        return True  # and if it does not parse, it is refused
    messages = as_messages(cell) or [{}]
    return all(column_name(m.get("role") or m.get("from")) in _ROLES for m in messages)


@dataclass
class _Said:
    """What one message says."""

    where: str
    content: list[str] = field(default_factory=list)
    thoughts: list[str] = field(default_factory=list)
    calls: list[dict[str, Any]] = field(default_factory=list)

    @property
    def text(self) -> str:
        thoughts = dict.fromkeys(self.thoughts)  # some servers give one under two names
        return marked_up("\n".join(self.content), "\n".join(thoughts), self.calls)

    def take(self, name: str, value: Any) -> bool:
        """Whether it knows the field."""
        if name in _TEXTS:
            if isinstance(value, dict) and name == "content":  # a tool's result
                value = json.dumps(_plain(value), ensure_ascii=False)
            joined = "".join(self._parts(value)) if isinstance(value, list) else value
            self.content += filter(None, [cell_text(joined, self.where)])
        elif name in _THOUGHTS:
            self.thoughts += filter(None, [cell_text(value, self.where)])
        elif name in _CALLS:
            for call in value if isinstance(value, list) else filter(None, [value]):
                self._call(call)
        return name in (*_TEXTS, *_THOUGHTS, *_CALLS)

    def _parts(self, parts: list[Any]) -> Iterator[str]:
        for part in parts:
            given = part if isinstance(part, dict) else {"text": part}
            if given.get("thought") is True:
                self.take("thinking", given.get("text"))
            elif isinstance(given.get("text"), str):
                yield given["text"]
            elif given.get("type") == "thinking":
                self.take("thinking", given.get("thinking"))
            elif given.get("type") == "tool_use":
                self._call(given)
            elif given.get("type") == "tool_result":
                self.take("content", given.get("content"))
            else:
                raise UnusableRow(f"{self.where} has a part that is no text. Remove that part")

    def _call(self, call: Any) -> None:
        if not isinstance(made := call and isinstance(call, dict) and call.get("function"), dict):
            made = call
        if not isinstance(made, dict):
            raise UnusableRow(f"{self.where} has a tool call that is no object. Mend it")
        arguments: Any = made.get("arguments") or made.get("parameters") or made.get("input") or {}
        with suppress(ValueError, TypeError):  # OpenAI stores them as JSON within JSON
            arguments = json.loads(arguments)
        if made.get("name") or arguments:
            self.calls.append({"name": made.get("name"), "arguments": _plain(arguments)})


def _from_json(text: str) -> Any:
    return json.loads(text, parse_int=Typed, parse_float=Typed)


def _from_numpy(text: str) -> Any:
    """Which has a line end in the place of each comma."""
    return ast.literal_eval(re.sub(r"\}\n +\{", "}, {", text))


def _plain(value: Any) -> Any:
    """With numbers as numbers. Parquet gives each row the others' keys, without a value."""
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return list(map(_plain, value))
    if isinstance(value, Typed):
        return json.loads(value)
    return value if isinstance(value, str | int | float | None) else str(value)


def _holds_text(name: str, value: Any) -> bool:
    return bool(value) and not is_blank(value) and column_name(name) not in _WITHOUT_TEXT
