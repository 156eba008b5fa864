"""The entries of `baselines` and of `span_files`."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from unspan.core.settings import Encoding, Settings
from unspan.training.settings import TrainingSettings


class AllSettings(Settings):
    method: Literal["all"]


class ShareSettings(Settings):
    method: Literal["random", "entropy"]
    share: float = Field(default=0.3, gt=0, le=1)


class SeulSettings(Settings):
    method: Literal["seul"]
    gap: NonNegativeInt = 2


class SuSettings(Settings):
    gamma: float = Field(default=0.9, ge=0, lt=1)
    widen: NonNegativeInt = 2


class NgramSuSettings(SuSettings):
    method: Literal["su_ngram"]
    order: PositiveInt = 3


class ModelSuSettings(SuSettings):
    method: Literal["su_lm"]
    assistant: str
    revision: str | None = None
    training: TrainingSettings = TrainingSettings(lr=4e-4, batch_size=8, freeze_embeddings=True)


BaselineSettings = Annotated[
    AllSettings | ShareSettings | SeulSettings | NgramSuSettings | ModelSuSettings,
    Field(discriminator="method"),
]


class SpanFileSettings(Settings):
    file: str
    encoding: Encoding = "UTF-8"
