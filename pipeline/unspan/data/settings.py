"""The `data` block."""

from typing import Literal, Self

from pydantic import Field, NonNegativeInt, model_validator

from unspan.core.settings import SourceSettings

ROWS_PER_AUTHOR = 20


class DataSettings(SourceSettings):
    source: Literal["fictional", "tofu"]
    seed: NonNegativeInt = 0
    forget_split: Literal["forget01", "forget05", "forget10"] = "forget10"
    retain_split: Literal["retain_perturbed", "retain90", "retain95", "retain99"] = "retain90"
    first_author: NonNegativeInt = 0
    forget_authors: NonNegativeInt | None = None
    retain_authors: NonNegativeInt | None = None
    questions: int = Field(default=ROWS_PER_AUTHOR, ge=0, le=ROWS_PER_AUTHOR)

    @model_validator(mode="after")
    def _can_be_built(self) -> Self:
        for key in ("forget_authors", "questions", "retain_authors"):
            if getattr(self, key) == 0:
                name = "retain" if key == "retain_authors" else "forget"
                raise ValueError(f"the {name} set is empty; set data.{key} to 1 or more")
        if self.source == "fictional":
            if self.local is not None:
                raise ValueError("fictional data is generated; a folder needs `source: tofu`")
        elif self.hub is None and self.local is None:
            raise ValueError("set `hub` to locuslab/TOFU, or `folder` to a copy of it")
        return self
