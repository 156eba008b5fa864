"""The base of every block of params.yaml."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict

# A DVC dependency cannot be null, so "no folder" is spelled as this committed file.
NO_FOLDER = "stages/no-folder"

Dtype = Literal["float32", "bfloat16"]


def _known_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise ValueError("name a text encoding, such as UTF-8, UTF-16 or cp1252") from None
    return name


Encoding = Annotated[str, AfterValidator(_known_encoding)]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class SourceSettings(Settings):
    """Something that lives on the Hugging Face Hub, or in a folder that is used instead."""

    hub: str | None = None
    revision: str | None = None
    folder: str

    @property
    def local(self) -> Path | None:
        return optional_path(self.folder)


def optional_path(setting: str) -> Path | None:
    return None if setting == NO_FOLDER else Path(setting)
