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
_PROBE = [("user", _QUESTION)]
_CALL_ID = "call00001"  # some templates ask for nine characters
_THOUGHT_KEYS = ("reasoning_content", "thinking", "reasoning")
_WANTS_NONE = re.compile(r"content(?:'\])? is none *-?%\}\s*\{%-? (?:for|set)")  # beside a call
_MARKUP = {"think", "tool_call", "name", "arguments"}


class Refused(Exception):
    """Says what the template does with a conversation, and the remedy."""


@dataclass(frozen=True)
class _Frame:
    """The two prompts are what the model meets in use. A whole conversation may start otherwise."""

    open: str  # the prompt that leaves a thought or a call to the model
    direct: str  # the one that the text of an answer follows at once
    before: str  # that text, in the whole conversation
    after: str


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
        frame = self._frame(turns, thinks(answer))
        return frame.open if thinks(answer) else frame.direct

    def answered(self, turns: Sequence[Turn], answer: str) -> tuple[str, str]:
        """The prompt, and all that follows it."""
        frame, opened = self._frame(turns, thinks(answer)), thinks(answer)
        self._require_shown(turns, frame.direct)
        header = frame.direct.removeprefix(frame.open)
        if header.strip() and answer.startswith(header) and not opened:  # it was rendered too
            return frame.direct, answer.removeprefix(header)
        whole, stem = self._render(turns, answer, opened), frame.before.removesuffix(header)
        starts = [] if opened else [(frame.before, frame.direct)]
        starts += [(start.rstrip(" "), frame.open.rstrip(" ")) for start in (frame.open, stem)]
        found = ((p, whole.removeprefix(start)) for start, p in starts if whole.startswith(start))
        prompt, rest = next(found, ("", ""))
        if rest and _has_words(rest, answer):
            return prompt, rest
        content, _, calls = unmarked(answer)
        if calls and not _has_words(rest, marked_up(content, "", calls)):
            raise Refused("writes only a part of its text and calls. Give each a turn of its own")
        if "</think>" in answer:  # many templates leave every thought out
            return self.prompt(turns, answer), answer + frame.after
        raise Refused(
            "rewrites its answer, which therefore cannot be located. Write the prompt out as a "
            "plain prompt.template"
        )

    def _require_shown(self, turns: Sequence[Turn], prompt: str) -> None:
        """In use, a model sees no earlier thought, and often no text beside an earlier call."""
        for role, text in self._with_system(turns):
            content, _, calls = unmarked(text)
            shown = marked_up("", "", calls) or content.rpartition("</think>")[2]
            if not _has_words(prompt, shown):
                raise Refused(
                    f"leaves out or rewrites its {role} turn. Move that text to another turn, or "
                    "use a plain prompt.template"
                )

    def _frame(self, turns: Sequence[Turn], thinking: bool = False) -> _Frame:
        asked = self._render(turns, None, thinking)
        before, _, after = self._render(turns, _ANSWER, thinking).rpartition(_ANSWER)
        agrees = before.startswith(asked.rstrip())
        if asked.rstrip().endswith(THINK):
            closed = before if agrees else f"{asked.rstrip()}\n\n</think>\n\n"
            return _Frame(asked.rpartition(THINK)[0], closed, before, after)
        if agrees:
            return _Frame(asked[: len(before)], before, before, after)
        if before and asked.startswith(before):
            return _Frame(before, asked, before, after)
        usual = self._frame(_PROBE, thinking) if turns != _PROBE else _Frame("", "", "", "")
        return _Frame(asked, asked + usual.direct.removeprefix(usual.open), before, after)

    def _render(self, turns: Sequence[Turn], answer: str | None, thinking: bool) -> str:
        if stem := self._rendered_beforehand(turns):
            joint = self._stem.partition(_QUESTION)[2].strip()
            rest = self._render(_PROBE, answer, thinking).partition(_QUESTION)[2]
            return stem + rest.partition(joint)[2]
        said = [*self._with_system(turns), *([] if answer is None else [("assistant", answer)])]
        try:
            rendered = self._tokenizer.apply_chat_template(
                [self._message(role, text) for role, text in said],
                tokenize=False,
                add_generation_prompt=answer is None,
                chat_template=self.template,
                date_string=self._prompt.date,
                enable_thinking=thinking,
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
        return self._render(_PROBE, None, True).rstrip().removesuffix(THINK).rstrip()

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
        said: str | None = marked_up(content, thought, calls) if fields else text
        if not said and "tool_calls" in fields and _WANTS_NONE.search(self.template):
            said = None
        return {"role": role, "content": said} | fields


def _has_words(rendered: str, text: str) -> bool:
    return all(word in rendered for word in set(re.findall(r"\w+", text)) - _MARKUP)
