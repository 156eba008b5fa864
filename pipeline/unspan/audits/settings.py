"""The `audits` block."""

from typing import Annotated, Literal, get_args

from pydantic import BeforeValidator, Field, NonNegativeFloat, PositiveFloat, PositiveInt

from unspan.core.errors import UnspanError
from unspan.core.settings import Settings
from unspan.training.settings import TrainingSettings

Audit = Literal["sampling", "prompts", "rounding", "relearning"]


def _listed(value: object) -> object:
    return list(get_args(Audit)) if value == "all" else [value] if isinstance(value, str) else value


Chosen = Annotated[list[Audit], BeforeValidator(_listed), Field(min_length=1)]


class RelearningSettings(TrainingSettings):
    epochs: PositiveInt = 2
    lr: PositiveFloat = 1e-4
    batch_size: PositiveInt = 8
    warmup_epochs: NonNegativeFloat = 0.0
    freeze_embeddings: bool = True


class AuditSettings(Settings):
    samples: PositiveInt = 10
    temperature: PositiveFloat = 1.0
    relearning: RelearningSettings = RelearningSettings()


class AuditsSettings(Settings):
    models: dict[str, Chosen] = Field(default_factory=dict)
    runs: dict[str, Chosen] = Field(default_factory=dict)
    settings: AuditSettings = AuditSettings()

    @property
    def chosen(self) -> dict[str, list[Audit]]:
        return self.models | self.runs


def require_halves(rows: int) -> None:
    if rows < 2:
        raise UnspanError(
            "Relearning takes two forget rows: one to teach, and one to ask. "
            "Name the other audits alone, as [sampling, prompts, rounding]."
        )
