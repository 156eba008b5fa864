"""The `models` and `prompt` blocks."""

from datetime import datetime
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from unspan.core.settings import Settings, SourceSettings

CHAT = "chat"
DATE_FORMAT = "%d %b %Y"

Layers = Literal["mlp", "all"]  # which linear layers of the blocks


class ModelSettings(SourceSettings):
    finetune: bool
    tokenizer: str | None = None
    base: str | None = None
    allow_pickle: bool = False
    trust_remote_code: bool = False

    @model_validator(mode="after")
    def _has_a_source(self) -> Self:
        if self.hub is None and self.local is None:
            raise ValueError("set `hub` to a model's id, or `folder` to a checkpoint")
        return self


class PromptSettings(Settings):
    template: str = "Question: {q}\nAnswer: {a}"
    system: str | None = None
    date: str = "10 Apr 2025"
    window: int = Field(default=2048, ge=2)

    @field_validator("template")
    @classmethod
    def _has_both_slots(cls, template: str) -> str:
        plain = template.count("{q}") == template.count("{a}") == 1 and template.endswith("{a}")
        if template != CHAT and not plain:
            raise ValueError("write `chat`, or a text that holds {q} once and ends in {a}")
        if "\\n" in template:
            raise ValueError("it holds \\n as two characters; put the template in double quotes")
        return template

    @field_validator("date")
    @classmethod
    def _is_a_date(cls, date: str) -> str:
        try:
            datetime.strptime(date, DATE_FORMAT)
        except ValueError:
            raise ValueError("write a date like 10 Apr 2025") from None
        return date

    @model_validator(mode="after")
    def _system_needs_chat(self) -> Self:
        if self.system is not None and self.template != CHAT:
            raise ValueError("`system` needs `template: chat`; a plain template can hold that text")
        return self
