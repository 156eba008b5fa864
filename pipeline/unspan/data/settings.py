"""The `data` block."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from unspan.core.settings import Encoding, Settings, SourceSettings, optional_path

ROWS_PER_AUTHOR = 20


class AuthorSettings(SourceSettings):
    """TOFU, or invented people in its shape."""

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


class MuseSettings(SourceSettings):
    source: Literal["muse"]
    forget_split: Literal["raw/forget", "privleak/forget"] = "raw/forget"
    retain_split: Literal["raw/retain1", "raw/retain2", "privleak/retain"] = "raw/retain1"
    first_text: NonNegativeInt = 0
    texts: PositiveInt | None = None
    tokens: int | None = Field(default=None, ge=2)
    tokenizer: str | None = None

    @model_validator(mode="after")
    def _can_be_built(self) -> Self:
        if self.hub is None and self.local is None:
            raise ValueError("set `hub` to muse-bench/MUSE-News, or `folder` to a copy of it")
        if self.tokens and not self.tokenizer:
            raise ValueError("`tokens` needs a `tokenizer` to count with; name the model's")
        whole = self.forget_split == "raw/forget"
        if (self.texts or self.tokens or self.first_text) if whole else not self.tokens:
            raise ValueError(
                "MUSE's own passages fit only all of raw/forget; use that without first_text, "
                "texts and tokens, or use privleak/forget with `tokens`"
            )
        return self


class ColumnSettings(Settings):
    prompt: str | None = None
    text: str | None = None
    messages: str | None = None
    subject: str | None = None


class ReadingSettings(Settings):
    """What a file cannot say of itself."""

    encoding: Encoding = "UTF-8"
    sheet: str | None = None
    unit: Literal["line", "paragraph", "file"] = "line"


class InputSettings(ReadingSettings):
    file: str | None = None
    hub: str | None = None
    config: str | None = None
    split: str | None = None
    revision: str | None = None
    columns: ColumnSettings = ColumnSettings()

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.file is None) == (self.hub is None):
            raise ValueError("set either `file` or `hub`")
        if self.file and (Path(self.file).is_absolute() or ".." in Path(self.file).parts):
            raise ValueError("`file` must be inside data.folder, where DVC notices its changes")
        return self


class FileSettings(Settings):
    """The user's own rows."""

    source: Literal["files"]
    folder: str
    forget: InputSettings
    retain: InputSettings
    held_out: float = Field(default=0.2, ge=0, le=0.5)

    @property
    def local(self) -> Path | None:
        return optional_path(self.folder)

    @model_validator(mode="after")
    def _files_have_a_folder(self) -> Self:
        if self.local is None and (self.forget.file or self.retain.file):
            raise ValueError("set `folder` to the folder that holds the files")
        return self


DataSettings = Annotated[
    AuthorSettings | MuseSettings | FileSettings, Field(discriminator="source")
]
