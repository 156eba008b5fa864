"""A user's cells as text, and as the turns of a conversation."""

import json
import math
from datetime import date
from decimal import Decimal
from typing import Any

from unspan.core.examples import Turn
from unspan.data.columns import UnusableRow
from unspan.data.formats.rows import Unreadable, column_name

_ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "gpt", "model"), "assistant"),
    "tool": "tool",
}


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


def cell_turns(cell: Any, name: str) -> list[Turn]:
    """From OpenAI's `role` and `content`, or from ShareGPT's `from` and `value`."""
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
    if not any(role == "assistant" for role, _ in turns):
        raise UnusableRow(f"`{name}` has no assistant turn, and only those are targets. Add one")
    return turns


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
