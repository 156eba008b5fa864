"""params.yaml, read and validated as a whole."""

import difflib
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, Self, get_args

from pydantic import BaseModel, NonNegativeInt, ValidationError, model_validator
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from unspan.core.errors import UnspanError
from unspan.core.settings import Settings
from unspan.data.settings import DataSettings
from unspan.evaluation.settings import EvaluationSettings
from unspan.influence.settings import InfluenceSettings, ScorerSettings
from unspan.masks.settings import BaselineSettings, SelectorSettings
from unspan.models.settings import ModelSettings, PromptSettings
from unspan.spans.settings import SpanSettings
from unspan.storage.files import read_text
from unspan.training.settings import TrainingSettings
from unspan.unlearning.settings import RunSettings, UnlearnSettings, with_defaults

MODEL_NAMES = ("target", "retrain")


class Params(Settings):
    format: Literal[1]
    seed: NonNegativeInt
    data: DataSettings
    prompt: PromptSettings
    models: dict[str, ModelSettings]
    finetune: TrainingSettings
    influence: InfluenceSettings
    scorers: dict[str, ScorerSettings]
    span: SpanSettings
    selectors: dict[str, SelectorSettings]
    baselines: dict[str, BaselineSettings]
    unlearn: UnlearnSettings
    runs: dict[str, RunSettings]
    evaluation: EvaluationSettings

    @property
    def masks(self) -> list[str]:
        return [*self.selectors, *self.baselines]

    @model_validator(mode="before")
    @classmethod
    def _runs_take_defaults(cls, raw: Any) -> Any:
        if isinstance(raw, dict) and isinstance(runs := raw.get("runs"), dict):
            merged = {name: with_defaults(run, raw.get("unlearn")) for name, run in runs.items()}
            return raw | {"runs": merged}
        return raw

    @model_validator(mode="after")
    def _names_fit(self) -> Self:
        for block in ("scorers", "selectors", "baselines", "runs"):
            for name in getattr(self, block):
                if not re.fullmatch(r"[A-Za-z0-9][\w-]*", name, re.ASCII) or name in MODEL_NAMES:
                    raise ValueError(
                        f"{block}.{name}: rename it; a name holds only letters, digits, _ and -, "
                        "and is neither target nor retrain"
                    )
        if "target" not in self.models or not set(self.models) <= set(MODEL_NAMES):
            raise ValueError("models: it must hold `target`, may hold `retrain`, and nothing else")
        if twice := sorted(self.selectors.keys() & self.baselines.keys()):
            raise ValueError(f"{twice[0]} is both a selector and a baseline; rename one")
        for name, selector in self.selectors.items():
            _require_entry(f"selectors.{name}.scorer", selector.scorer, self.scorers)
        for name, run in self.runs.items():
            _require_entry(f"runs.{name}.selector", run.selector, self.masks)
        return self


def read_yaml(path: Path) -> Any:
    """With ruamel, as DVC does: PyYAML would read 3e-05 as a string."""
    if not path.is_file():
        raise UnspanError(
            f"There is no {path} here. Change to a project's folder, or run `unspan init DIR`."
        )
    try:
        return YAML(typ="safe", pure=True).load(read_text(path))
    except YAMLError as error:
        fault = " ".join(str(error).split())
        raise UnspanError(f"{path} is not valid YAML ({fault}). Mend that line.") from None


def parse_params(raw: Any) -> Params:
    try:
        return Params.model_validate(raw)
    except ValidationError as error:
        # A misspelt key is also a missing one, and the first says more.
        fault = min(error.errors(), key=lambda details: details["type"] != "extra_forbidden")
        raise UnspanError(f"params.yaml: {_explain(fault)}") from None


def load_params(path: Path) -> Params:
    return parse_params(read_yaml(path))


def _require_entry(key: str, name: str, entries: Iterable[str]) -> None:
    if name not in entries:
        raise ValueError(f"{key}: there is no {name!r}; choose from {', '.join(entries)}")


def _explain(fault: ErrorDetails) -> str:
    key = ".".join(map(str, fault["loc"]))
    if fault["type"] in ("extra_forbidden", "invalid_key"):
        known = _keys_beside(fault["loc"])
        close = difflib.get_close_matches(str(fault["loc"][-1]), known, n=1)
        remedy = f"Did you mean {close[0]}?" if close else f"Known keys: {', '.join(known)}."
        return f"unknown key {key}. {remedy}"
    if fault["type"] == "missing":
        return f"{key} is missing. Add it."
    if fault["type"] == "value_error":
        return f"{key + ': ' if key else ''}{fault['ctx']['error']}."
    if key == "format" and isinstance(fault["input"], int):
        return f"it has format {fault['input']!r}, and this unspan reads format 1. Upgrade unspan."
    expected = "It should hold keys and values" if fault["type"] == "model_type" else fault["msg"]
    return f"{key or 'the file'} is {fault['input']!r}. {expected.replace('Input', 'It')}."


def _keys_beside(location: tuple[int | str, ...]) -> list[str]:
    block: Any = Params
    for part in location[:-1]:
        is_block = isinstance(block, type) and issubclass(block, BaseModel)
        block = block.model_fields[part].annotation if is_block else get_args(block)[-1]
    return list(block.model_fields)
