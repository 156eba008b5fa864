"""The interface of a benchmark. docs/extending.md has an example.

Every stage reads params.yaml, and so loads every benchmark. Their files therefore import torch and
scipy inside their functions, which spares the stages that need neither several seconds.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass
from inspect import ismethod, signature
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import NonNegativeInt, PositiveInt

from unspan.benchmarks.columns import Axis, Column, Results, Table, table_cells
from unspan.core.errors import UnspanError
from unspan.core.examples import Dataset, Metrics, Question
from unspan.core.methods import Method
from unspan.core.settings import Dtype, Settings, optional_path

if TYPE_CHECKING:
    from transformers import PreTrainedModel

    from unspan.benchmarks.evaluation import Evaluation
    from unspan.models.encoding import Encoder

# One model's records, each an instance of its benchmark's `Record`.
Log = Sequence[Any]


class EvaluationSettings(Settings):
    """The `evaluation` block."""

    forget_rows: PositiveInt | None = None
    other_rows: PositiveInt | None = None
    max_new_tokens: PositiveInt = 200
    dtype: Dtype = "float32"
    gradient_attack: bool = True  # it takes a backward pass for each forget and holdout text
    # For the verdict on a user's own files.
    samples: NonNegativeInt = 6
    neighbours: NonNegativeInt = 64


class Benchmark(Method, key="source"):
    """The `data` block. A benchmark defines `dataset`, `evaluate`, `summarize` and four attributes.

    What measures a model is a class method, so that changing a setting evaluates again only if it
    changes the questions.
    """

    folder: str  # DVC watches it, so local files belong there

    # A dataclass of texts, numbers and lists of those, with `set` and `example_id`. The report
    # shows the answers if it also has `prompt`, `text` and `generated`.
    Record: ClassVar[type]
    columns: ClassVar[Sequence[Column]]  # of the table of results
    # The axes of the trade-off figure. Of several columns, the first that the target has counts.
    kept: ClassVar[Sequence[Column]]
    forgotten: ClassVar[Sequence[Column]]

    axes: ClassVar[Sequence[Axis]] = ()  # of `unspan compare`, which otherwise takes those two
    title: ClassVar[str] = ""  # for the report, which otherwise uses its name
    caption: ClassVar[str] = ""  # of the table of results
    forget_sets: ClassVar[Sequence[str]] = ("forget",)  # which evaluation.forget_rows limits
    has_reference: ClassVar[bool] = True  # whether a retrained model's log can be held against it
    # Where `unspan preset --data` puts a copy of its files, and the pattern that finds them.
    local_copy: ClassVar[tuple[str, str] | None] = None

    @property
    def local(self) -> Path | None:
        return optional_path(self.folder)

    @abstractmethod
    def dataset(self) -> Dataset:
        """The texts to forget and to keep, and the questions."""

    @classmethod
    @abstractmethod
    def evaluate(cls, evaluation: Evaluation) -> Log:
        """One model's record for each of `evaluation.questions`."""

    @classmethod
    @abstractmethod
    def summarize(cls, records: Log, reference: Log | None = None) -> Metrics:
        """One model's figures. `reference` holds the retrained model's records, if there is one."""

    @classmethod
    def check(cls, encoder: Encoder, questions: Sequence[Question], max_new_tokens: int) -> None:
        """Refuse, without a model, the questions that `evaluate` would refuse."""

    @classmethod
    def measure(
        cls,
        model: PreTrainedModel,
        encoder: Encoder,
        questions: Sequence[Question],
        settings: EvaluationSettings,
    ) -> Log:
        """`evaluate` on the questions that the settings choose."""
        from unspan.benchmarks.evaluation import Evaluation

        chosen = cls.first_rows(questions, settings)
        limits = settings.max_new_tokens, settings.gradient_attack
        log = cls.evaluate(Evaluation(model, encoder, chosen, questions, *limits))
        if not log or not all(isinstance(record, cls.Record) for record in log):
            raise UnspanError(f"`evaluate` of the benchmark {cls.name} must return its `Record`s.")
        return log

    @classmethod
    def first_rows(
        cls, questions: Sequence[Question], settings: EvaluationSettings
    ) -> list[Question]:
        chosen = []
        for name in dict.fromkeys(question.set for question in questions):
            limit = settings.forget_rows if name in cls.forget_sets else settings.other_rows
            chosen += [question for question in questions if question.set == name][:limit]
        return chosen

    @classmethod
    def headline(cls, results: Results) -> list[Column]:
        present = {key for row in results.values() for key in row}
        return [column for column in cls.columns if column.key in present or not column.optional]

    @classmethod
    def trade_off(cls, target: Metrics) -> tuple[Column, Column]:
        """The figures for what was kept and for what was forgotten."""
        kept, forgotten = (
            next((column for column in choices if column.key in target), choices[-1])
            for choices in (cls.kept, cls.forgotten)
        )
        return kept, forgotten

    @classmethod
    def tables(cls, results: Results, logs: Mapping[str, Log]) -> list[Table]:
        """The report's first tables."""
        cells = table_cells(results, cls.headline(results), keep_empty=True)
        return [Table("results", "Results", cls.caption, *cells)]

    @classmethod
    def ablation_columns(cls, results: Results) -> Sequence[Column]:
        """For the tables that compare weightings."""
        return cls.headline(results)

    @classmethod
    def sweep_columns(cls, target: Metrics) -> Sequence[Column]:
        """For `unspan sweep`."""
        return cls.trade_off(target)

    @classmethod
    def describe(cls, target: Any, record: Any) -> str:
        """A line under a model's answer, given the target's record of the same question."""
        return ""

    @classmethod
    def missing(cls, metrics: Metrics, has_reference: bool) -> list[str]:
        """A sentence for each headline figure that a summary lacks, which says why."""
        return []

    def caveats(
        self, target: Metrics, forget_rows: int, limits: EvaluationSettings, log: Path | None
    ) -> list[str]:
        """What a reader must know before trusting the tables. `log` is report.reference_log."""
        return []

    def comparison_rows(self) -> tuple[dict[str, Any], dict[str, Any]] | None:
        """The settings that give forget rows to tune on, and those that give others to report."""
        return None

    def requests(self) -> list[dict[str, Any]]:
        """For `unspan sequence`: the settings that give each request's forget rows."""
        return []

    def changes_for_copy(self, folder: Path) -> dict[str, str]:
        """The settings that must change for this copy of its files to be read."""
        return {}

    @classmethod
    def undefined_parts(cls) -> list[str]:
        """These would otherwise fail only after the models were trained."""
        if parts := super().undefined_parts():
            return parts
        named = {field.name for field in fields(cls.Record)} if is_dataclass(cls.Record) else set()
        forms = {
            "`Record` as a dataclass with `set` and `example_id`": {"set", "example_id"} <= named,
            "`evaluate` and `summarize` as class methods": ismethod(cls.evaluate)
            and ismethod(cls.summarize),
            "the argument `reference` of `summarize`": len(signature(cls.summarize).parameters) > 1,
            "`columns`, `kept` and `forgotten` as tuples of columns": all(
                isinstance(shown, Sequence) and shown
                for shown in (cls.columns, cls.kept, cls.forgotten)
            ),
        }
        return [form for form, right in forms.items() if not right]
