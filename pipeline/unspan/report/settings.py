"""The `report` block."""

from pathlib import Path

from pydantic import Field

from unspan.core.settings import Settings, optional_path


class ReportSettings(Settings):
    reference_log: str
    answers: list[str] = Field(default_factory=list)

    @property
    def reference(self) -> Path | None:
        return optional_path(self.reference_log)
