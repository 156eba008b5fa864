"""A conversation as the model's own chat template writes it."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

from jinja2 import TemplateError
from transformers import PreTrainedTokenizerBase

from unspan.core.examples import Turn
from unspan.core.markup import THINK, marked_up, thinks, unmarked
from unspan.models.settings import DATE_FORMAT, PromptSettings

_ANSWER, _QUESTION = "\ue000", "\ue001"  # stand for texts, to show where the template puts them
_CALL_ID = "call00001"  # some templates ask for nine characters
_THOUGHT_KEYS = ("reasoning_content", "thinking", "reasoning")
_MARKUP = {"think", "tool_call", "name", "arguments"}


class Refused(Exception):
    """Says what the template does with a conversation, and the remedy."""


@dataclass(frozen=True)
class _Frame:
    before: str  # an answer, in the template's text of the whole conversation
    after: str
    direct: str  # makes the model answer at once, which a model that thinks does after a thought
    thinking: str  # leaves that to the model


class Chat:
    def __init__(self, tokenizer: PreTrainedTokenizerBase, prompt: PromptSettings) -> None:
        self._tokenizer, self._prompt = tokenizer, prompt

    @cached_property
    def template(self) -> str:
        """With `prompt.date` wherever it reads the clock, which would change the ids daily."""
        date = datetime.strptime(self._prompt.date, DATE_FORMAT)
        return re.sub(
            r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""",
            lambda call: json.dumps(date.strftime(call[2])),
            self._tokenizer.get_chat_template(),
        )

    def prompt(self, turns: Sequence[Turn], answer: str = "") -> str:
        """Up to where an answer begins. It may be one that opens with a thought."""
        frame = self._frame(turns)
        return frame.thinking if thinks(answer) else frame.direct

    def answered(self, turns: Sequence[Turn], answer: str) -> tuple[str, str]:
        """The prompt, and all that follows it."""
        frame, whole = self._frame(turns), self._render(turns, answer)
        for role, text in self._with_system(turns):
            if not _has_words(frame.direct, unmarked(text)[0].rpartition("</think>")[2]):
                raise Refused(
                    f"leaves out or rewrites its {role} turn. Move that text to another turn, or "
                    "use a plain prompt.template"
                )
        if not thinks(answer) and whole.startswith(frame.before):
            prompt, rest = frame.direct, whole.removeprefix(frame.before)
        else:
            prompt = frame.thinking.rstrip(" ")
            rest = whole.removeprefix(prompt) if whole.startswith(prompt) else ""
        if rest and _has_words(rest, answer):
            return prompt, rest
        if "</think>" in answer or unmarked(answer)[2]:  # which many templates show only as written
            return self.prompt(turns, answer), answer + frame.after
        raise Refused(
            "rewrites its answer, which therefore cannot be located. Write the prompt out as a "
            "plain prompt.template"
        )

    def _frame(self, turns: Sequence[Turn]) -> _Frame:
        asked = self._render(turns, None)
        before, _, after = self._render(turns, _ANSWER).rpartition(_ANSWER)
        agrees = before.startswith(asked.rstrip())
        if asked.rstrip().endswith(THINK):
            closed = before if agrees else f"{asked.rstrip()}\n\n</think>\n\n"
            return _Frame(before, after, closed, asked.rpartition(THINK)[0])
        thinking = before if before and asked.startswith(before) else asked
        return _Frame(before, after, before if agrees else asked, thinking)

    def _render(self, turns: Sequence[Turn], answer: str | None) -> str:
        if stem := self._rendered_beforehand(turns):
            return stem + self._render([("user", _QUESTION)], answer).removeprefix(self._stem)
        said = [*self._with_system(turns), *([] if answer is None else [("assistant", answer)])]
        try:
            rendered = self._tokenizer.apply_chat_template(
                [self._message(role, text) for role, text in said],
                tokenize=False,
                add_generation_prompt=answer is None,
                chat_template=self.template,
                date_string=self._prompt.date,
            )
        except (TemplateError, TypeError) as error:
            remedy = "Remove prompt.system" if self._prompt.system else "Change the row's turns"
            raise Refused(
                f"refuses it ({error}). {remedy}, or use a plain prompt.template"
            ) from error
        return str(rendered)

    @cached_property
    def _stem(self) -> str:
        """A prompt without any part of the answer."""
        return self._frame([("user", _QUESTION)]).thinking.rstrip()

    def _rendered_beforehand(self, turns: Sequence[Turn]) -> str:
        """The stem of a question that has been through the template already."""
        if len(turns) > 1 or turns[0][1] == _QUESTION:
            return ""
        if not (joint := self._stem.partition(_QUESTION)[2].strip()):
            return ""
        start, found, rest = turns[0][1].rpartition(joint)
        if not found or re.sub(r"</?think>|\s", "", rest):
            return ""
        first = str(self._tokenizer.bos_token)
        return (
            first * (self._stem.startswith(first) and not start.startswith(first)) + start + found
        )

    def _with_system(self, turns: Sequence[Turn]) -> Sequence[Turn]:
        system = self._prompt.system
        return turns if system is None or turns[0][0] == "system" else [("system", system), *turns]

    def _message(self, role: str, text: str) -> dict[str, Any]:
        """A thought and tool calls get fields of their own, if the template reads those."""
        if role != "assistant":
            return {"role": role, "content": text} | (
                {"tool_call_id": _CALL_ID} if role == "tool" else {}
            )
        content, thought, calls = unmarked(text)
        fields: dict[str, Any] = {}
        if calls and "tool_calls" in self.template:
            made = [{"id": _CALL_ID, "type": "function", "function": call} for call in calls]
            fields["tool_calls"], calls = made, []
        for key in _THOUGHT_KEYS:
            if thought and re.search(rf"""[.'"]{key}\b""", self.template):
                fields[key], thought = thought, ""
        return {
            "role": role,
            "content": marked_up(content, thought, calls) if fields else text,
        } | fields


def _has_words(rendered: str, text: str) -> bool:
    return all(word in rendered for word in set(re.findall(r"\w+", text)) - _MARKUP)
