"""params.yaml, read and validated as a whole."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeInt,
    ValidationInfo,
    model_validator,
)
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from unspan.benchmarks.audits import AuditsSettings
from unspan.benchmarks.base import Benchmark, EvaluationSettings
from unspan.benchmarks.general import GeneralSettings
from unspan.benchmarks.own_files import FILE_SETS, OwnFiles
from unspan.core.errors import UnspanError
from unspan.core.examples import MODEL_NAMES
from unspan.core.files import read_text
from unspan.core.settings import Settings, faults_explained, optional_path
from unspan.data.span_files import SpanFileSettings
from unspan.masks.base import Mask, Scorer
from unspan.masks.facts import Facts
from unspan.masks.influence.scorer import Influence, InfluenceSettings
from unspan.masks.span_file import SpanFile
from unspan.masks.su import Su
from unspan.masks.votes import SelectorSettings, SpanSettings, Weighting
from unspan.models.settings import ModelSettings, PromptSettings
from unspan.objectives.erase import Erase
from unspan.objectives.level import Level
from unspan.objectives.run import Run, SharedDefaults, read_run
from unspan.project import paths
from unspan.project.plugins import load_plugins
from unspan.training.settings import TrainingSettings
from unspan.verdict.settings import VerdictSettings


class ReportSettings(Settings):
    reference_log: str
    answers: list[str] = Field(default_factory=list)
    masks: list[str] = Field(default_factory=list)  # to compute although no run uses them
    each_epoch: list[str] = Field(default_factory=list)  # metrics to follow during unlearning

    @property
    def reference(self) -> Path | None:
        return optional_path(self.reference_log)


def _with_defaults(run: Any, info: ValidationInfo) -> Any:
    """If `unlearn` is not among the blocks read so far, it has a fault, which is reported first."""
    shared = info.data.get("unlearn")
    return read_run(run, shared.model_dump(exclude_unset=True)) if shared else run


class Params(Settings):
    format: Literal[1]
    seed: NonNegativeInt
    data: Annotated[Benchmark, BeforeValidator(Benchmark.from_block)]
    prompt: PromptSettings
    models: dict[str, ModelSettings]
    finetune: TrainingSettings
    influence: InfluenceSettings
    scorers: dict[str, Annotated[Scorer, BeforeValidator(Scorer.from_block)]]
    span: SpanSettings
    selectors: dict[str, SelectorSettings]
    baselines: dict[str, Annotated[Mask, BeforeValidator(Mask.from_block)]]
    span_files: dict[str, SpanFile]
    unlearn: SharedDefaults
    runs: dict[str, Annotated[Run, BeforeValidator(_with_defaults)]]
    evaluation: EvaluationSettings
    general: GeneralSettings
    report: ReportSettings
    labels: dict[str, SpanFileSettings] = Field(default_factory=dict)
    audits: AuditsSettings = AuditsSettings()
    verdict: VerdictSettings = VerdictSettings()

    @property
    def judged_runs(self) -> list[str]:
        """Those that get a verdict. A benchmark has its own measures."""
        return list(self.runs) if isinstance(self.data, OwnFiles) else []

    @property
    def needs_facts(self) -> bool:
        """The recipe, its mask and the verdict read them."""
        erases = any(isinstance(run.objective, Erase) for run in self.runs.values())
        marks = any(isinstance(self.baselines.get(name), Facts) for name in self.built_masks)
        return erases or marks or bool(self.judged_runs)

    @property
    def masks(self) -> list[str]:
        return [*self.selectors, *self.baselines, *self.span_files]

    @property
    def built_scorers(self) -> list[str]:
        """Those behind a mask that is wanted. The others are skipped."""
        wanted = {s.scorer for name, s in self.selectors.items() if self._is_wanted(name)}
        return [name for name in self.scorers if name in wanted]

    @property
    def influence_scorers(self) -> list[str]:
        return [name for name in self.built_scorers if self.scorers[name].name == Influence.name]

    @property
    def built_masks(self) -> list[str]:
        """Those that are wanted, and those that take no further pass through a model."""
        voted = [n for n, s in self.selectors.items() if s.scorer in self.built_scorers]
        direct = [n for n, m in self.baselines.items() if self._is_wanted(n) or not m.runs_model]
        return [*voted, *direct, *self.span_files]

    def _is_wanted(self, mask: str) -> bool:
        """A project without runs is there for its masks."""
        used = {run.selector for run in self.runs.values()}
        return mask in used or mask in self.report.masks or not used

    def takes_spans(self, run: str) -> bool:
        """Whether it unlearns the facts, or a scorer's spans."""
        selector = self.runs[run].selector
        voted = selector in self.selectors and self.weighting(selector) != "anchors"
        return voted or isinstance(self.baselines.get(selector), Facts)

    def weighting(self, selector: str) -> Weighting:
        return self.selectors[selector].weighting or self.span.weighting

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
            ("report.masks", self.report.masks, self.masks),
        ):
            for name in names:
                _require_entry(key, name, entries)
        if self.report.reference and not self.data.has_reference:
            raise ValueError("report.reference_log is for a benchmark; set it to stages/no-folder")
        if self.report.reference and "retrain" in self.models:
            raise ValueError(
                "report.reference_log stands in for models.retrain; remove one of them"
            )
        return self

    @model_validator(mode="after")
    def _has_retain_rows_if_needed(self) -> Self:
        if isinstance(self.data, OwnFiles) and not self.data.retain:
            masks = (n for n in self.built_masks if isinstance(self.baselines.get(n), Su))
            needing = [
                *(f"runs.{name}" for name, run in self.runs.items() if _needs_retain(run)),
                *(f"scorers.{name}" for name in self.influence_scorers),
                *(f"baselines.{name}" for name in masks),
            ]
            if needing:
                raise ValueError(f"{needing[0]} needs retain rows; name a file as data.retain.file")
        return self


def _needs_retain(run: Run) -> bool:
    has_term = not run.objective.trains_itself and run.retain != "none"
    return has_term or isinstance(run.objective, Level)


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
    with faults_explained("params.yaml: "):
        return Params.model_validate(raw)


def load_params(root: Path = Path()) -> Params:
    """Those of the project at `root`, which may name its plugins."""
    raw = read_yaml(root / paths.PARAMS)
    load_plugins(root)
    return parse_params(raw)


def _require_entry(key: str, name: str, entries: Collection[str]) -> None:
    if name not in entries:
        remedy = f"choose from {', '.join(entries)}" if entries else "add it, or remove this"
        raise ValueError(f"{key}: there is no {name!r}; {remedy}")
