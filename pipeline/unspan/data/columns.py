"""Which columns hold a row's prompt, text, messages and subject."""

from collections.abc import Sequence
from dataclasses import dataclass

from unspan.core.settings import Settings
from unspan.data.rows import UnusableRow, column_name

_PROMPTS = ("question", "questions", "prompt", "prompts", "instruction", "input", "query", "q")
_ANSWERS = ("answer", "answers", "completion", "completions", "response", "output", "a")
_DOCUMENTS = ("text", "document", "passage", "content")
_MESSAGES = ("messages", "conversation", "conversations")
_SUBJECTS = ("subject", "subjects")


class ColumnSettings(Settings):
    prompt: str | None = None
    text: str | None = None
    messages: str | None = None
    subject: str | None = None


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
