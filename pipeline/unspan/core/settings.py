"""The base of every block of params.yaml, and its faults in a user's words."""

import difflib
import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError, model_validator
from pydantic_core import PydanticCustomError

from unspan.core.errors import UnspanError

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

    @model_validator(mode="before")
    @classmethod
    def _knows_every_key(cls, block: Any) -> Any:
        """It comes first, because a misspelt key is also a missing one, and this says more."""
        if isinstance(block, dict) and cls.model_config["extra"] == "forbid":
            require_known(block, cls.model_fields)
        return block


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


def count_setting(variable: str, default: int) -> int:
    """From the environment, where DVC does not look."""
    value = os.environ.get(variable) or str(default)
    if not value.isdecimal() or int(value) < 1:
        raise UnspanError(f"{variable} is {value!r}. Set it to a whole number above 0.")
    return int(value)


def require_known(keys: Iterable[object], known: Collection[str]) -> None:
    for key in keys:
        if key not in known:
            close = difflib.get_close_matches(str(key), known, n=1)
            listed = f"Known keys: {', '.join(known)}." if known else "Remove it."
            remedy = f"Did you mean {close[0]}?" if close else listed
            raise fault_at(str(key), f"unknown key {{key}}. {remedy}")


def fault_at(key: str, message: str) -> PydanticCustomError:
    """For a validator to raise about one key of its block. `{key}` becomes the key's whole path."""
    return PydanticCustomError("at_key", "{message}", {"at": key, "message": message})


@contextmanager
def faults_explained(prefix: str = "") -> Iterator[None]:
    """Turn a complaint about some settings into an error for the user."""
    try:
        yield
    except ValidationError as error:
        raise UnspanError(prefix + _explain(error)) from None
    except PydanticCustomError as error:  # from `fault_at`, outside any block
        at = (error.context or {})["at"]
        raise UnspanError(prefix + error.message().replace("{key}", at)) from None


def _explain(error: ValidationError) -> str:
    """The first of pydantic's complaints, as a sentence that names the key and the remedy."""
    fault = error.errors()[0]
    parts = [str(part) for part in fault["loc"] if part != "[key]"]
    key = ".".join(parts)
    if fault["type"] == "at_key":
        return str(fault["ctx"]["message"]).replace("{key}", ".".join([*parts, fault["ctx"]["at"]]))
    if fault["loc"][-1:] == ("[key]",):
        return f"{key}: a name must be text. Put it in quotes."
    if fault["type"] == "missing":
        return f"{key} is missing. Add it."
    if fault["type"] == "value_error":
        return f"{key + ': ' if key else ''}{fault['ctx']['error']}."
    if key == "format" and isinstance(fault["input"], int):
        return f"it has format {fault['input']!r}, and this unspan reads format 1. Upgrade unspan."
    not_a_block = fault["type"] in ("model_type", "model_attributes_type")
    expected = "It should hold keys and values" if not_a_block else fault["msg"]
    return f"{key or 'the file'} is {fault['input']!r}. {expected.replace('Input', 'It')}."
