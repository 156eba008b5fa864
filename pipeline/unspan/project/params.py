"""params.yaml, read and validated as a whole."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, ValidationError, model_validator
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from unspan.audits.settings import AuditsSettings
from unspan.baselines.settings import BaselineSettings, SpanFileSettings
from unspan.core.errors import UnspanError
from unspan.core.examples import FILE_SETS
from unspan.core.settings import Settings
from unspan.data.settings import DataSettings
from unspan.evaluation.settings import EvaluationSettings
from unspan.fragility.settings import FragilitySettings
from unspan.general.settings import GeneralSettings
from unspan.influence.settings import InfluenceSettings, ScorerSettings
from unspan.masks.settings import SelectorSettings
from unspan.models.settings import ModelSettings, PromptSettings
from unspan.project.faults import explain
from unspan.project.paths import MODEL_NAMES
from unspan.report.settings import ReportSettings
from unspan.spans.settings import SpanSettings, Weighting
from unspan.storage.files import read_text
from unspan.training.settings import TrainingSettings
from unspan.unlearning.settings import RunSettings, UnlearnSettings, with_defaults


class Params(Settings):
    format: Literal[1]
    seed: NonNegativeInt
    data: DataSettings
    prompt: PromptSettings
    models: dict[str, ModelSettings]
    finetune: TrainingSettings
    influence: InfluenceSettings
    scorers: dict[str, Annotated[ScorerSettings | FragilitySettings, Field(discriminator="method")]]
    span: SpanSettings
    selectors: dict[str, SelectorSettings]
    baselines: dict[str, BaselineSettings]
    span_files: dict[str, SpanFileSettings]
    unlearn: UnlearnSettings
    runs: dict[str, RunSettings]
    evaluation: EvaluationSettings
    general: GeneralSettings
    report: ReportSettings
    labels: dict[str, SpanFileSettings] = Field(default_factory=dict)
    audits: AuditsSettings = AuditsSettings()

    @property
    def masks(self) -> list[str]:
        return [*self.selectors, *self.baselines, *self.span_files]

    def weighting(self, selector: str) -> Weighting:
        return self.selectors[selector].weighting or self.span.weighting

    @model_validator(mode="before")
    @classmethod
    def _runs_take_defaults(cls, raw: Any) -> Any:
        if isinstance(raw, dict) and isinstance(runs := raw.get("runs"), dict):
            merged = {name: with_defaults(run, raw.get("unlearn")) for name, run in runs.items()}
            return raw | {"runs": merged}
        return raw

    @model_validator(mode="after")
    def _names_fit(self) -> Self:
        for block in ("scorers", "selectors", "baselines", "span_files", "runs", "labels"):
            for name in getattr(self, block):
                if not re.fullmatch(r"[A-Za-z0-9][\w-]*", name, re.ASCII) or name in MODEL_NAMES:
                    raise ValueError(
                        f"{block}.{name}: rename it; a name holds only letters, digits, _ and -, "
                        "and is neither target nor retrain"
                    )
        if taken := [name for name in self.labels if name in FILE_SETS]:
            raise ValueError(f"labels.{taken[0]}: rename it; {taken[0]}_loss is another metric")
        if "target" not in self.models or not set(self.models) <= set(MODEL_NAMES):
            raise ValueError("models: it must hold `target`, may hold `retrain`, and nothing else")
        if twice := [name for name in self.masks if self.masks.count(name) > 1]:
            raise ValueError(
                f"{twice[0]} is in two of selectors, baselines and span_files; rename one"
            )
        for name, scorer in self.scorers.items():
            if scorer.method == "influence" and not self.influence.fit:
                raise ValueError(f"scorers.{name} needs influence.fit; set that, or remove this")
        for name, selector in self.selectors.items():
            _require_entry(f"selectors.{name}.scorer", selector.scorer, self.scorers)
        for name, run in self.runs.items():
            _require_entry(f"runs.{name}.selector", run.selector, self.masks)
        for key, names, entries in (
            ("general.models", self.general.models, self.models),
            ("general.runs", self.general.runs, self.runs),
            ("audits.models", self.audits.models, self.models),
            ("audits.runs", self.audits.runs, self.runs),
            ("report.answers", self.report.answers, self.runs),
        ):
            for name in names:
                _require_entry(key, name, entries)
        if self.report.reference and self.data.source == "files":
            raise ValueError("report.reference_log is for a benchmark; set it to stages/no-folder")
        if self.report.reference and "retrain" in self.models:
            raise ValueError(
                "report.reference_log stands in for models.retrain; remove one of them"
            )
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
        if isinstance(error, MarkedYAMLError) and error.problem_mark:
            fault = f"line {error.problem_mark.line + 1}: {error.problem}"
        raise UnspanError(f"{path} is not valid YAML ({fault}). Mend that line.") from None


def parse_params(raw: Any) -> Params:
    try:
        return Params.model_validate(raw)
    except ValidationError as error:
        raise UnspanError(f"params.yaml: {explain(error, Params)}") from None


def load_params(path: Path) -> Params:
    return parse_params(read_yaml(path))


def _require_entry(key: str, name: str, entries: Collection[str]) -> None:
    if name not in entries:
        remedy = f"choose from {', '.join(entries)}" if entries else "add it, or remove this"
        raise ValueError(f"{key}: there is no {name!r}; {remedy}")
