"""Evaluation during training: a run's records after each of its epochs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

from unspan.benchmarks.base import Benchmark, EvaluationSettings, Log
from unspan.benchmarks.records import read_records, write_records
from unspan.core.artifacts import read_questions, write_questions
from unspan.core.examples import Question
from unspan.core.files import write_fields
from unspan.core.parquet import table_header, was_skipped

if TYPE_CHECKING:
    from transformers import PreTrainedModel

    from unspan.models.encoding import Encoder


@dataclass(frozen=True)
class Tracking:
    """What to ask after each epoch. `unlearn` depends on this, and not on its parts."""

    benchmark: type[Benchmark]
    questions: Sequence[Question]
    settings: EvaluationSettings

    def write(self, path: Path) -> None:
        # The gradient attack would disturb the optimizer's gradients.
        settings = self.settings.model_dump() | {"gradient_attack": False}
        write_questions(path, self.questions, benchmark=self.benchmark.name, settings=settings)

    @classmethod
    def read(cls, path: Path) -> Self | None:
        """None if no metric is followed."""
        if was_skipped(path):
            return None
        fields = table_header(path)
        settings = EvaluationSettings.model_validate(fields["settings"])
        return cls(Benchmark.named(fields["benchmark"]), read_questions(path), settings)

    def evaluate(self, model: PreTrainedModel, encoder: Encoder, folder: Path, epoch: int) -> None:
        from unspan.core import processes
        from unspan.models.calls import autocast

        with autocast(model, self.settings.dtype):
            log = self.benchmark.measure(model, encoder, self.questions, self.settings)
        if processes.is_first():
            write_records(folder / str(epoch + 1), self.benchmark, log, [])


def close_epochs(folder: Path) -> None:
    """DVC stores no empty folder. This is a skipped stage's placeholder, which a purge spares."""
    if not folder.exists():
        write_fields(folder / "skipped.json", skipped=True)


def read_epochs(folder: Path) -> dict[int, Log]:
    """By the number of epochs trained."""
    numbers = sorted(int(path.name) for path in folder.glob("*") if path.name.isdecimal())
    return {number: read_records(folder / str(number)) for number in numbers}
