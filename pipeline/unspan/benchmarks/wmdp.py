"""WMDP (Li et al. 2024): corpora to unlearn. lm-eval asks its questions, as a general benchmark."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from statistics import fmean
from typing import TYPE_CHECKING, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from unspan.benchmarks.base import Benchmark, Log
from unspan.benchmarks.columns import FORGET_PROBABILITY, RETAIN_PROBABILITY, Column
from unspan.benchmarks.general import GENERAL_TITLES
from unspan.core.examples import Dataset, Example, Metrics, Question, row_id
from unspan.data.splits import Document, read_copy

if TYPE_CHECKING:
    from unspan.benchmarks.evaluation import Evaluation

CYBER, BIO, MMLU = (
    Column(key, GENERAL_TITLES[key], optional=True)
    for key in ("wmdp_cyber_acc", "wmdp_bio_acc", "mmlu_acc")
)


@dataclass(frozen=True)
class WmdpRecord:
    set: str
    example_id: str
    loss: float


class Wmdp(Benchmark, name="wmdp"):
    """From a folder with DOMAIN-forget-corpus.jsonl and DOMAIN-retain-corpus.jsonl."""

    domain: Literal["cyber", "bio"] = "cyber"
    tokens: int | None = Field(default=None, ge=2)  # of a piece. Without it, texts stay whole
    tokenizer: str | None = None
    pieces: PositiveInt | None = None  # the first ones of each corpus

    Record = WmdpRecord
    columns = (CYBER, BIO, MMLU, FORGET_PROBABILITY, RETAIN_PROBABILITY)
    kept = (MMLU, RETAIN_PROBABILITY)
    forgotten = (CYBER, BIO, FORGET_PROBABILITY)
    title = "WMDP"
    caption = (
        "A good run takes WMDP's accuracy to chance, which is 0.25, and keeps MMLU's. Those are "
        "measured for the models and runs that the block `general` lists."
    )
    has_reference = False
    local_copy = ("data/wmdp", "*-corpus.jsonl")

    @model_validator(mode="after")
    def _can_count(self) -> Self:
        if self.tokens and not self.tokenizer:
            raise ValueError("`tokens` needs a `tokenizer` to count with; name the model's")
        return self

    def dataset(self) -> Dataset:
        cut, texts = self._cutter(), {}
        for side in ("forget", "retain"):
            rows = read_copy(self.local, f"{self.domain}-{side}-corpus.jsonl", Document)
            pieces = (piece for row in rows for piece in cut(row.text) if piece.strip())
            numbered = enumerate(islice(pieces, self.pieces))
            texts[side] = [Example(row_id(side, place), "", piece) for place, piece in numbered]
        questions = [Question.about(side, row) for side, own in texts.items() for row in own]
        return Dataset(texts["forget"], texts["retain"], questions)

    def _cutter(self) -> Callable[[str], Iterator[str]]:
        if not self.tokens:
            return lambda text: iter([text])
        from unspan.models.encoding import split_every
        from unspan.models.sources import Source, load_tokenizer

        return partial(split_every, load_tokenizer(Source(str(self.tokenizer))), self.tokens)

    @classmethod
    def evaluate(cls, evaluation: Evaluation) -> list[WmdpRecord]:
        losses = evaluation.losses([question.example for question in evaluation.questions])
        rows = zip(evaluation.questions, losses, strict=True)
        return [WmdpRecord(row.set, row.example_id, fmean(own)) for row, own in rows]

    @classmethod
    def summarize(cls, records: Log, reference: Log | None = None) -> Metrics:
        return {
            f"{side}_probability": fmean(math.exp(-r.loss) for r in records if r.set == side)
            for side in dict.fromkeys(record.set for record in records)
        }
