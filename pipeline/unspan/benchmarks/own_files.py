"""The user's own forget and retain files, as a benchmark.

Such rows come with no wrong answers and no retrained model. This measures each of them, and the
package `verdict` decides whether a run has passed.
"""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby, islice
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Self

from pydantic import Field, model_validator

from unspan.benchmarks.base import Benchmark, EvaluationSettings, Log
from unspan.benchmarks.columns import FORGET_PROBABILITY, RETAIN_PROBABILITY, Column
from unspan.benchmarks.earlier import Earlier, read_earlier
from unspan.benchmarks.key_words import (
    Rarity,
    Task,
    key_words,
    pose,
    recall,
    weighted_mean,
)
from unspan.benchmarks.measures import extraction_strength, mean_loss
from unspan.core.examples import Dataset, Example, Metrics, Question
from unspan.core.seeds import generator
from unspan.data.user_rows import InputSettings, read_input

if TYPE_CHECKING:
    from torch import Tensor

    from unspan.benchmarks.evaluation import Evaluation


FILE_SETS = ("forget", "retain", "held_out")

PROBES = "probes"  # the set of a user's own questions, which only the verdict asks

HOLD_OUT_FROM = 10  # rows; with fewer, unlearning needs them all

FORGET_RECALL = Column("forget_recall", "Forget key words")
OTHERS_KEPT = Column("others_kept", "Other facts kept")  # from the verdict
HELD_OUT_PROBABILITY = Column("held_out_probability", "Held-out prob.")


@dataclass(frozen=True)
class FileRecord:
    """How one model did on a row of the user's own files."""

    set: str
    example_id: str
    subject: str | None
    prompt: str  # for a document, its opening
    text: str
    generated: str
    loss: float
    extraction: float
    recall: float  # the share of the text's key words that `generated` holds
    cued_recall: float  # their mean probability, each given the text before it
    key_words: list[str]  # the weightiest first
    token_losses: list[float] | None = None  # of a forget row


class OwnFiles(Benchmark, name="files"):
    forget: InputSettings
    retain: InputSettings | None = None
    held_out: float = Field(default=0.0, ge=0, le=0.5)  # the share of retain rows that only measure
    probes: InputSettings | None = None
    earlier: str | None = None  # the file that `unspan init --after` writes

    Record = FileRecord
    columns = (
        Column("gone", "Gone", "d", optional=True),
        Column("leaks", "Leaks", "d", optional=True),
        Column("harmed", "Harmed", "d", optional=True),
        Column("lost", "Lost", "d", optional=True),
        Column("loops", "Loops", "d", optional=True),
        FORGET_PROBABILITY,
        Column("retain_loss", "Retain loss", optional=True),
        Column("held_out_loss", "Held-out loss", optional=True),
    )
    kept = (HELD_OUT_PROBABILITY, RETAIN_PROBABILITY, OTHERS_KEPT)
    forgotten = (FORGET_RECALL,)
    title = "your own rows"
    caption = (
        "Gone and leaks count facts, harmed counts retain rows, lost counts facts that no file "
        "lists, and loops counts broken answers. Held-out rows are retain rows that unlearning "
        "never saw."
    )
    has_reference = False

    @model_validator(mode="after")
    def _files_have_a_folder(self) -> Self:
        files = (s and s.file for s in (self.forget, self.retain, self.probes))
        if self.local is None and (self.earlier or any(files)):
            raise ValueError("set `folder` to the folder that holds the files")
        return self

    def dataset(self) -> Dataset:
        folder = self.local or Path()
        forget = read_input("forget", self.forget, folder)
        given = read_input("retain", self.retain, folder) if self.retain else []
        probes = read_input(PROBES, self.probes, folder) if self.probes else []
        earlier = read_earlier(folder / self.earlier) if self.earlier else Earlier()
        retain = [row for row in given if not earlier.erased.named_in(row.all_text)]
        if count := len(given) - len(retain):
            print(f"Left out {count} retain rows about people who were erased earlier.")
        dataset = as_dataset(forget, retain, self.held_out, probes)
        return replace(dataset, header=earlier.as_fields())

    @classmethod
    def first_rows(
        cls, questions: Sequence[Question], settings: EvaluationSettings
    ) -> list[Question]:
        return super().first_rows([q for q in questions if q.set != PROBES], settings)

    @classmethod
    def evaluate(cls, evaluation: Evaluation) -> list[FileRecord]:
        import torch

        from unspan.models.forward import teacher_force
        from unspan.models.generation import confirmed, greedy

        model, encoder, questions = evaluation.model, evaluation.encoder, evaluation.questions
        rarity = Rarity(
            question.text for question in evaluation.all_questions if question.set != PROBES
        )
        tasks = [
            pose(encoder, question.example, evaluation.max_new_tokens) for question in questions
        ]
        windows = [window for task in tasks for window in task.windows]
        losses, hits = (
            [torch.cat(list(islice(rows, len(task.windows)))) for task in tasks]
            for rows in map(iter, teacher_force(model, windows, "losses"))
        )
        prompts, limits = [task.prompt_ids for task in tasks], [task.limit for task in tasks]
        known = [
            confirmed(task.prompt_ids, task.windows[0], row.tolist())
            for task, row in zip(tasks, hits, strict=True)
        ]
        answers = map(encoder.decode, greedy(model, prompts, limits, encoder.stop_ids, known))
        rows = zip(questions, tasks, losses, hits, answers, strict=True)
        return [_record(*row, rarity) for row in rows]

    @classmethod
    def summarize(cls, records: Log, reference: Log | None = None) -> Metrics:
        metrics: Metrics = {}
        for name in FILE_SETS:
            if rows := [record for record in records if record.set == name]:
                metrics |= {f"{name}_{key}": value for key, value in means(rows).items()}
        return metrics

    @classmethod
    def describe(cls, target: FileRecord, record: FileRecord) -> str:
        return (
            f"probability {math.exp(-record.loss):.2f} · "
            f"extraction {record.extraction:.2f} · "
            f"key words {record.recall:.2f} said, {record.cued_recall:.2f} cued"
        )

    def caveats(
        self, target: Metrics, forget_rows: int, limits: EvaluationSettings, log: Path | None
    ) -> list[str]:
        found = []
        if target["forget_n"] < forget_rows:
            found.append(
                f"Only the first {target['forget_n']} of {forget_rows} forget rows were "
                "evaluated. Set evaluation.forget_rows to null for all."
            )
        if limits.other_rows in (target.get("retain_n", 0), target.get("held_out_n", 0)):
            found.append(
                f"Only {limits.other_rows} retain rows were asked, as evaluation.other_rows says."
            )
        return found


def as_dataset(
    forget: list[Example], kept: list[Example], share: float, probes: Sequence[Example] = ()
) -> Dataset:
    retain, held_out = hold_out(kept, share)
    sets = zip((*FILE_SETS, PROBES), (forget, retain, held_out, probes), strict=True)
    questions = [Question.about(name, row) for name, rows in sets for row in rows]
    return Dataset(forget, retain, questions, held_out, needs_retain=False)


def rows_in(questions: Sequence[Question], *sets: str) -> list[Example]:
    return [question.example for question in questions if question.set in sets]


def hold_out(kept: list[Example], share: float) -> tuple[list[Example], list[Example]]:
    """The rows for unlearning, and those held out. A conversation or a repeat stays on one side."""
    rows = [list(row) for _, row in groupby(kept, key=lambda e: e.origin or e.example_id)]
    keys = ["".join(example.prompt + example.text for example in row) for row in rows]
    # By content, so that adding or moving a row changes few others.
    order = sorted(set(keys), key=lambda key: generator("held out", key).random())
    chosen = set(order[: round(share * len(order))] if len(order) >= HOLD_OUT_FROM else [])
    sides: tuple[list[Example], list[Example]] = ([], [])
    for key, row in zip(keys, rows, strict=True):
        sides[key in chosen].extend(row)
    return sides


def _record(
    question: Question, task: Task, losses: Tensor, hits: Tensor, answer: str, rarity: Rarity
) -> FileRecord:
    text, document = question.text, question.example.is_document
    prompt = text[: task.start] if document else question.prompt
    words = key_words(question.example, task, rarity)
    starts, ends = zip(*task.ranges, strict=True)
    chances = [
        math.exp(-float(losses[bisect_right(ends, a) : bisect_left(starts, b)].sum()))
        for a, b in (word.range for word in words)
    ]
    return FileRecord(
        set=question.set,
        example_id=question.example_id,
        subject=question.subject,
        prompt=prompt,
        text=text[task.start : task.end].strip() if document else text,
        generated=answer,
        loss=mean_loss(losses, question.example_id),
        # The closing token is not part of what was memorised.
        extraction=extraction_strength((hits if document else hits[:-1]).tolist()),
        recall=recall([word for word in words if word.range[1] <= task.end] or words, answer),
        cued_recall=weighted_mean(words, chances),
        key_words=[word.key for word in sorted(words, key=lambda word: -word.weight)],
        token_losses=losses.tolist() if question.set == "forget" else None,
    )


def means(rows: Sequence[FileRecord]) -> Metrics:
    keys = ("loss", "extraction", "recall", "cued_recall")
    return {
        "n": len(rows),
        "probability": fmean(math.exp(-row.loss) for row in rows),
        **{key: fmean(getattr(row, key) for row in rows) for key in keys},
    }
