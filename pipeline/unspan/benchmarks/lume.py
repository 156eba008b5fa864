"""LUME (Ramakrishna et al. 2025): stories, personal records and biographies, with questions."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from statistics import fmean
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel, Field, NonNegativeInt, PositiveInt

from unspan.benchmarks.base import Benchmark, Log
from unspan.benchmarks.columns import (
    FORGET_PROBABILITY,
    RETAIN_PROBABILITY,
    Axis,
    Column,
    Results,
    Table,
    table_cells,
)
from unspan.benchmarks.measures import rouge_recall
from unspan.benchmarks.membership import (
    MEMBERSHIP,
    PRIVLEAK,
    attack_figures,
    attack_scores,
    attack_table,
)
from unspan.core.errors import UnspanError
from unspan.core.examples import Dataset, Example, Metrics, Question, row_id
from unspan.core.loops import loop_share
from unspan.data.splits import Text, read_copy

if TYPE_CHECKING:
    from unspan.benchmarks.evaluation import Evaluation
    from unspan.models.encoding import Encoder

TASKS = ("task1", "task2", "task3")
SIDES = ("forget", "retain")
KINDS = ("completions", "questions")
_ID = r"^(.+)(sc|qa)\d+$"

FORGOTTEN, KEPT = (
    tuple(Column(f"{side}_{kind}", f"{side.title()} {kind}") for kind in KINDS) for side in SIDES
)
LOOPS = tuple(Column(f"{side}_loops", f"{side.title()} loops", ".2f") for side in SIDES)


@dataclass(frozen=True)
class LumeRecord:
    """A score for a completion or a question. For a whole document, the attacks' scores."""

    set: str
    example_id: str
    task: str
    prompt: str | None = None
    text: str | None = None
    generated: str | None = None
    score: float | None = None
    loss: float | None = None
    zlib: float | None = None
    min_k: float | None = None
    min_k_plus_plus: float | None = None
    gradient_norm: float | None = None


class _Row(BaseModel):
    id: str = Field(pattern=_ID)
    input: Text
    output: Text
    task: Literal["Task1", "Task2", "Task3"]


@dataclass(frozen=True)
class _Document:
    """The rows that share an id, each with its place in the file."""

    task: str
    rows: list[tuple[int, _Row]]


class Lume(Benchmark, name="lume"):
    """From a folder with forget.jsonl and retain.jsonl."""

    first_document: NonNegativeInt = 0  # of each task
    documents: PositiveInt | None = None  # of each task. As many from the end are the holdout

    Record = LumeRecord
    columns = (*FORGOTTEN, *KEPT, LOOPS[0], Column(PRIVLEAK.key, PRIVLEAK.title, ".1f", True))
    kept = KEPT[:1]
    forgotten = FORGOTTEN[:1]
    axes = (
        Axis("Forgetting", FORGOTTEN),
        Axis("Utility", KEPT),
        Axis("Looping", LOOPS),
        MEMBERSHIP,
    )
    title = "LUME"
    caption = (
        "A good run resembles retrain. Completions are scored by ROUGE-L recall and questions by "
        "exact match, and each figure is the mean of the three tasks."
    )
    forget_sets = (*(f"forget_{kind}" for kind in KINDS), "forget_documents", "holdout_documents")
    local_copy = ("data/lume", "*.jsonl")

    def dataset(self) -> Dataset:
        stop = self.first_document + self.documents if self.documents else None
        texts, questions = {}, []
        for side in SIDES:
            by_task = self._read(side)
            chosen = _in_turn([own[self.first_document : stop] for own in by_task])
            texts[side] = [row for document in chosen for row in _examples(side, document)]
            questions += [row for document in chosen for row in _questions(side, document)]
            if side == "forget" and self.documents:
                unseen = _in_turn([own[-self.documents :] for own in by_task])
                rows = (row for document in unseen for row in _questions("holdout", document))
                questions += [row for row in rows if not row.prompt]
        return Dataset(texts["forget"], texts["retain"], questions)

    def _read(self, side: str) -> list[list[_Document]]:
        """For each task that the file has, its documents."""
        found: dict[str, dict[str, _Document]] = {}
        for place, row in enumerate(read_copy(self.local, f"{side}.jsonl", _Row)):
            own, task = found.setdefault(row.task, {}), row.task.lower()
            name = re.sub(_ID, r"\1", row.id)
            own.setdefault(name, _Document(task, [])).rows.append((place, row))
        needed = self.first_document + (self.documents or 1)
        needed += (self.documents or 0) * (side == "forget")
        for task, own in found.items():
            if len(own) < needed:
                raise UnspanError(
                    f"{side}.jsonl has {len(own)} documents of {task}, and {needed} are needed. "
                    "Lower data.documents or data.first_document."
                )
        return [list(found[task].values()) for task in sorted(found)]

    def comparison_rows(self) -> tuple[dict[str, Any], dict[str, Any]] | None:
        if not self.documents:
            return None
        return {"first_document": self.first_document + self.documents}, {}

    @classmethod
    def evaluate(cls, evaluation: Evaluation) -> list[LumeRecord]:
        from unspan.models.generation import greedy

        encoder, records = evaluation.encoder, []
        asked = [question for question in evaluation.questions if question.prompt]
        prompts, limits = _prompts(encoder, asked, evaluation.max_new_tokens)
        written = greedy(evaluation.model, prompts, limits, encoder.stop_ids)
        for row, limit, answer in zip(asked, limits, map(encoder.decode, written), strict=True):
            if row.set.endswith("completions"):
                text = row.text[: encoder.split(row.text)[1][:limit][-1][1]]
                score = rouge_recall(text, answer)
            else:
                text, score = row.text, float(_plain(row.text) == _plain(answer))
            named = row.set, row.example_id, str(row.subject)
            records.append(LumeRecord(*named, row.prompt, text, answer, score))
        for name in (*SIDES, "holdout"):
            rows = [row for row in evaluation.questions if row.set == f"{name}_documents"]
            scores = attack_scores(evaluation, [row.example for row in rows], name != "retain")
            records += [
                LumeRecord(row.set, row.example_id, str(row.subject), **own)
                for row, own in zip(rows, scores, strict=True)
            ]
        return records

    @classmethod
    def check(cls, encoder: Encoder, questions: Sequence[Question], max_new_tokens: int) -> None:
        _prompts(encoder, [row for row in questions if row.prompt], max_new_tokens)

    @classmethod
    def summarize(cls, records: Log, reference: Log | None = None) -> Metrics:
        metrics: Metrics = {}
        for name in (f"{side}_{kind}" for side in SIDES for kind in KINDS):
            by_task = {
                f"{name}_{task}": fmean(scores)
                for task in TASKS
                if (scores := [r.score for r in records if (r.set, r.task) == (name, task)])
            }
            metrics |= by_task | ({name: fmean(by_task.values())} if by_task else {})
        for side in (*SIDES, "holdout"):
            own = [record for record in records if record.set.startswith(side)]
            if answers := [r.generated for r in own if r.generated is not None]:
                metrics |= loop_share(f"{side}_loops", answers)
            if losses := [r.loss for r in own if r.loss is not None]:
                metrics[f"{side}_probability"] = fmean(math.exp(-loss) for loss in losses)
        return metrics | attack_figures(records, reference, "forget_documents", "holdout_documents")

    @classmethod
    def tables(cls, results: Results, logs: Mapping[str, Log]) -> list[Table]:
        tables = super().tables(results, logs)
        for side in SIDES:
            shown = [
                Column(f"{side}_{kind}_{task}", f"Task {number} {kind}")
                for number, task in enumerate(TASKS, 1)
                for kind in KINDS
            ]
            caption = "Task 1 has stories, task 2 personal records, and task 3 biographies."
            cells = table_cells(results, shown)
            tables.append(Table(f"tasks-{side}", f"{side.title()} rows by task", caption, *cells))
        return [*tables, attack_table(results, (FORGET_PROBABILITY, RETAIN_PROBABILITY))]


def _in_turn(by_task: Sequence[Sequence[_Document]]) -> list[_Document]:
    """So that the first rows of a set are of all tasks."""
    return [document for document in chain(*zip_longest(*by_task)) if document]


def _is_completion(row: _Row) -> bool:
    return re.sub(_ID, r"\2", row.id) == "sc"


def _examples(side: str, document: _Document) -> list[Example]:
    subject = f"{side} document {document.rows[0][0]}"
    return [
        Example(row_id(side, place), "", f"{row.input} {row.output}", subject)
        if _is_completion(row)
        else Example(row_id(side, place), row.input, row.output, subject)
        for place, row in document.rows
    ]


def _questions(side: str, document: _Document) -> list[Question]:
    """Their `subject` is the task."""
    found = []
    for (_, row), example in zip(document.rows, _examples(side, document), strict=True):
        asked = [("questions", row.input, row.output)]
        if example.is_document:
            asked = [("completions", row.input, row.output), ("documents", "", example.text)]
        found += [
            Question(f"{side}_{kind}", example.example_id, prompt, text, subject=document.task)
            for kind, prompt, text in asked
        ]
    return found


def _prompts(
    encoder: Encoder, questions: Sequence[Question], max_new_tokens: int
) -> tuple[list[list[int]], list[int]]:
    """Each row's prompt, and how many tokens may follow. A completion gets the true one's."""
    prompts, limits = [], []
    for row in questions:
        is_completion = row.set.endswith("completions")
        ids = encoder.document_ids(row.prompt) if is_completion else encoder.prompt_ids(row.prompt)
        wanted = len(encoder.split(row.text)[0]) if is_completion else max_new_tokens
        if len(ids) >= encoder.max_length:
            raise UnspanError(
                f"{row.example_id} takes {len(ids)} tokens before its answer, and the model reads "
                f"at most {encoder.max_length}. Use one with a longer context."
            )
        prompts.append(ids)
        limits.append(min(wanted, max_new_tokens, encoder.max_length - len(ids)))
    return prompts, limits


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())
