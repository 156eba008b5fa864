"""The `general` block."""

from pathlib import Path
from typing import Self

from pydantic import PositiveInt, model_validator

from unspan.core.settings import Dtype, Settings, optional_path


class GeneralSettings(Settings):
    models: list[str]
    runs: list[str]
    tasks: list[str]
    folder: str
    limit: PositiveInt | None
    dtype: Dtype

    @property
    def names(self) -> list[str]:
        return [*self.models, *self.runs]

    @property
    def local(self) -> Path | None:
        return optional_path(self.folder)

    @model_validator(mode="after")
    def _has_work(self) -> Self:
        if self.names and not self.tasks:
            raise ValueError(
                "`tasks` is empty; name one, such as mmlu, or empty `models` and `runs`"
            )
        if len(set(self.names)) < len(self.names):
            raise ValueError("a name is listed twice; remove one")
        return self
