"""Audits, which try to bring the facts back: their settings, findings and figures."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path
from statistics import fmean
from typing import Annotated, Literal, get_args

import polars as pl
from pydantic import BeforeValidator, Field, NonNegativeFloat, PositiveFloat, PositiveInt

from unspan.benchmarks.base import Benchmark, Log
from unspan.benchmarks.columns import Axis, Column
from unspan.benchmarks.records import read_records, write_records
from unspan.core.errors import UnspanError
from unspan.core.examples import Metrics
from unspan.core.files import replacing
from unspan.core.parquet import Schema, read_table, table_header, write_table
from unspan.core.settings import Settings
from unspan.training.settings import TrainingSettings

Audit = Literal["sampling", "prompts", "rounding", "relearning"]

RELEARNING = Axis(
    "Relearning",
    [
        Column("audit_relearning_rise", "Rise"),
        Column("audit_retain_rise", "Rise from retain rows"),
    ],
)

FILE = "attempts.parquet"
ATTEMPTS: Schema = {
    **dict.fromkeys(("way", "example_id", "fact"), pl.String),
    "answers": pl.List(pl.String),
    "hits": pl.Int32,
    "loss": pl.Float64,
}


@dataclass(frozen=True)
class Attempt:
    """One way in which an audit asked for one forget row's fact."""

    way: str
    example_id: str
    fact: str
    answers: list[str]
    hits: int  # the answers that hold the fact
    loss: float | None  # of the true text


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
    """The `audits` block."""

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


@dataclass(frozen=True)
class Findings:
    attempts: Sequence[Attempt]
    rounded: Mapping[int, Log]  # the evaluation's records, by the weights' bits


def write_findings(folder: Path, benchmark: type[Benchmark], findings: Findings) -> None:
    with replacing(folder) as scratch:
        rows = map(astuple, findings.attempts)
        write_table(scratch / FILE, ATTEMPTS, rows, bits=list(findings.rounded))
        for bits, records in findings.rounded.items():
            write_records(scratch / f"int{bits}", benchmark, records, [])


def read_findings(folder: Path) -> Findings:
    return Findings(
        [Attempt(*row) for row in read_table(folder / FILE, ATTEMPTS).iter_rows()],
        {bits: read_records(folder / f"int{bits}") for bits in table_header(folder / FILE)["bits"]},
    )


def attempt_figures(attempts: Sequence[Attempt]) -> Metrics:
    """For each way of asking, the share of rows in which any answer gave the fact."""
    ways: dict[str, list[Attempt]] = {}
    for attempt in attempts:
        ways.setdefault(attempt.way, []).append(attempt)
    if relearned := {attempt.example_id for attempt in ways.get("relearned", [])}:
        ways["before_relearning"] = [a for a in ways["greedy"] if a.example_id in relearned]
    metrics: Metrics = {}
    for way, rows in ways.items():
        metrics |= {way: fmean(row.hits > 0 for row in rows), f"{way}_n": len(rows)}
        if losses := [row.loss for row in rows if row.loss is not None]:
            metrics[f"{way}_probability"] = fmean(math.exp(-loss) for loss in losses)
    for key, after, before in (
        ("relearning_rise", "relearned", "before_relearning"),
        ("retain_rise", "retain_relearned", "greedy"),
    ):
        if after in ways:
            metrics[key] = metrics[f"{after}_probability"] - metrics[f"{before}_probability"]
    if rows := ways.get("sampled", []):
        metrics["sampled_once"] = fmean(row.hits / len(row.answers) for row in rows)
    return metrics
