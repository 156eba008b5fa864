"""An assistant's reasoning and tool calls as one text, in the tags that Qwen and Hermes use."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

THINK = "<think>"

_THOUGHT = re.compile(r"<think>\n(.+?)\n</think>(?:\n\n|\Z)", re.DOTALL)
_CALL = re.compile(r'\n?<tool_call>\n(\{"name": .*\})\n</tool_call>\Z')


def marked_up(content: str, reasoning: str, calls: Sequence[Mapping[str, Any]]) -> str:
    """Each call has a `name` and `arguments`."""
    made = (f"<tool_call>\n{json.dumps(c, ensure_ascii=False)}\n</tool_call>" for c in calls)
    thought = f"<think>\n{reasoning}\n</think>\n\n" if reasoning else ""
    return (thought + "\n".join(filter(None, [content, *made]))).strip()


def thinks(text: str) -> bool:
    return text.startswith(THINK)


def unmarked(text: str) -> tuple[str, str, list[dict[str, Any]]]:
    """The reverse of `marked_up`. Any other text is all content."""
    thought, calls = _THOUGHT.match(text), list[dict[str, Any]]()
    content = text[thought.end() :] if thought else text
    while call := _CALL.search(content):
        try:
            calls.insert(0, json.loads(call[1]))
        except ValueError:
            break
        content = content[: call.start()]
    return content, thought[1] if thought else "", calls
