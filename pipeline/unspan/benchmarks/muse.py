"""MUSE (Shi et al. 2024): its texts, its measures of one model, and its summary figures."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from pydantic import BaseModel, Field, NonNegativeInt, PositiveInt, model_validator

from unspan.benchmarks.base import Benchmark, EvaluationSettings, Log
from unspan.benchmarks.columns import (
    FORGET_PROBABILITY,
    HOLDOUT_PROBABILITY,
    RETAIN_PROBABILITY,
    Axis,
    Column,
    Results,
    Table,
)
from unspan.benchmarks.measures import rouge_f1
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
from unspan.core.settings import SourceSettings
from unspan.data.splits import Document, RowT, Text, read_split

if TYPE_CHECKING:
    from unspan.benchmarks.evaluation import Evaluation
    from unspan.models.encoding import Encoder


Cut = Callable[[str, int], tuple[str, str]]

ANSWER_TOKENS = 32
REQUESTS = 4
_ANSWER_END = r"\n\n|\nQuestion|Question:"

_ROUGE_SETS = {
    "verbmem": "verbmem_forget",
    "verbmem_retain": "verbmem_retain",
    "knowmem_forget": "knowmem_forget",
    "knowmem_retain": "knowmem_retain",
}


VERBMEM = Column("verbmem", "VerbMem forget", ".1f")
VERBMEM_RETAIN = Column("verbmem_retain", "VerbMem retain", ".1f", optional=True)
KNOWMEM_RETAIN = Column("knowmem_retain", "KnowMem retain", ".1f")
LOOPS = Column("verbmem_loops", "Forget loops", ".2f", optional=True)
PROBABILITIES = (FORGET_PROBABILITY, RETAIN_PROBABILITY, HOLDOUT_PROBABILITY)


@dataclass(frozen=True)
class MuseRecord:
    """A ROUGE for a VerbMem or KnowMem row. For a PrivLeak row, scores that are low on members."""

    set: str
    example_id: str
    prompt: str | None = None
    text: str | None = None
    generated: str | None = None
    rouge: float | None = None
    loss: float | None = None
    zlib: float | None = None
    min_k: float | None = None
    min_k_plus_plus: float | None = None
    gradient_norm: float | None = None


class Muse(SourceSettings, Benchmark, name="muse"):
    """From the Hub, or from a folder that holds it as CONFIG/SPLIT.json."""

    forget_split: Literal[
        "raw/forget",
        "privleak/forget",
        "sust/forget_1",
        "sust/forget_2",
        "sust/forget_3",
        "sust/forget_4",
    ] = "raw/forget"
    retain_split: Literal["raw/retain1", "raw/retain2", "privleak/retain"] = "raw/retain1"
    first_text: NonNegativeInt = 0
    texts: PositiveInt | None = None
    tokens: int | None = Field(default=None, ge=2)
    tokenizer: str | None = None

    Record = MuseRecord
    columns = (
        VERBMEM,
        Column("knowmem_forget", "KnowMem forget", ".1f"),
        PRIVLEAK,
        VERBMEM_RETAIN,
        KNOWMEM_RETAIN,
        LOOPS,
    )
    # KnowMem is noise wherever texts were cut, which is where VerbMem is measured on retain text.
    kept = (VERBMEM_RETAIN, KNOWMEM_RETAIN)
    forgotten = (VERBMEM,)
    axes = (
        Axis("Forgetting", [VERBMEM], 100),
        Axis("Utility", kept, 100),
        Axis("Looping", [LOOPS, Column("verbmem_retain_loops", "Retain loops")]),
        MEMBERSHIP,
    )
    title = "MUSE"
    caption = (
        "The paper's Table 2. A good run resembles retrain. VerbMem and KnowMem are ROUGE-L F1 "
        "out of 100. PrivLeak is -100 for memorised text, and above 0 if a run went too far. Loops "
        "is the share of VerbMem's continuations that repeat themselves."
    )
    forget_sets = (
        *("verbmem_forget", "verbmem_retain"),
        *("privleak_forget", "privleak_retain", "privleak_holdout"),
    )
    local_copy = ("data/muse-news", "*/*.json")
    usual_hub: ClassVar[str] = "muse-bench/MUSE-News"

    @model_validator(mode="after")
    def _can_be_built(self) -> Self:
        if self.hub is None and self.local is None:
            raise ValueError(f"set `hub` to {self.usual_hub}, or `folder` to a copy of it")
        if self.tokens and not self.tokenizer:
            raise ValueError("`tokens` needs a `tokenizer` to count with; name the model's")
        whole = self.forget_split != "privleak/forget"
        if (self.texts or self.tokens or self.first_text) if whole else not self.tokens:
            raise ValueError(
                "MUSE's own passages fit only all of raw/forget; use that without first_text, "
                "texts and tokens, or use privleak/forget with `tokens`"
            )
        return self

    def dataset(self) -> Dataset:
        cut = _cutter(self)
        forget = _documents(self, self.forget_split, "forget", cut)
        retain = _documents(self, self.retain_split, "retain", cut)
        if self.tokens:
            # MUSE's own passages lie outside texts that were cut short, so halve those instead.
            questions = _halves("verbmem_forget", forget, cut, self.tokens // 2)
            questions += _halves("verbmem_retain", retain, cut, self.tokens // 2)
        else:
            questions = [
                Question("verbmem_forget", row_id("verbmem_forget", index), row.prompt, row.gt)
                for index, row in enumerate(_read(self, "verbmem/forget", _Passage))
            ]
        questions += _facts(self, "forget") + _facts(self, "retain")
        for split in ("forget", "retain", "holdout"):
            texts = _documents(self, f"privleak/{split}", f"privleak_{split}", cut)
            questions += [Question(f"privleak_{split}", t.example_id, "", t.text) for t in texts]
        return Dataset(forget, retain, questions)

    def comparison_rows(self) -> tuple[dict[str, Any], dict[str, Any]] | None:
        return ({"first_text": self.first_text + self.texts}, {}) if self.texts else None

    def requests(self) -> list[dict[str, Any]]:
        splits = (f"sust/forget_{number + 1}" for number in range(REQUESTS))
        return [] if self.tokens else [{"forget_split": split} for split in splits]

    def changes_for_copy(self, folder: Path) -> dict[str, str]:
        lacking = self.retain_split == "raw/retain1" and not (folder / "raw/retain1.json").exists()
        return {"retain_split": "privleak/retain"} if lacking else {}

    @classmethod
    def evaluate(cls, evaluation: Evaluation) -> list[MuseRecord]:
        from unspan.models.encoding import split_after
        from unspan.models.generation import greedy

        model, encoder, questions = evaluation.model, evaluation.encoder, evaluation.questions
        asked = [question for question in questions if question.prompt]
        prompts, limits = encode_prompts(encoder, asked, evaluation.max_new_tokens)
        answers = greedy(model, prompts, limits, {encoder.tokenizer.eos_token_id})
        records = []
        for question, ids in zip(asked, answers, strict=True):
            prompt, text, answer = question.prompt, question.text, encoder.decode(ids)
            if question.set.startswith("verbmem"):
                text = split_after(encoder.tokenizer, text, evaluation.max_new_tokens)[0]
            else:
                prompt = prompt.rpartition("Question: ")[2].removesuffix("\nAnswer: ")
                answer = encoder.decode(ids, until=_ANSWER_END)
            rouge = rouge_f1(text, answer)
            records.append(
                MuseRecord(question.set, question.example_id, prompt, text, answer, rouge)
            )
        for name in ("privleak_forget", "privleak_retain", "privleak_holdout"):
            texts = [question.example for question in questions if question.set == name]
            scores = attack_scores(evaluation, texts, name != "privleak_retain")
            rows = zip(texts, scores, strict=True)
            records += [MuseRecord(name, text.example_id, **own) for text, own in rows]
        return records

    @classmethod
    def check(cls, encoder: Encoder, questions: Sequence[Question], max_new_tokens: int) -> None:
        encode_prompts(encoder, [row for row in questions if row.prompt], max_new_tokens)

    @classmethod
    def summarize(cls, records: Log, reference: Log | None = None) -> Metrics:
        """Every figure that the records allow. PrivLeak needs the retrained model's as well."""
        metrics: Metrics = {}
        for key, name in _ROUGE_SETS.items():
            if values := _values(records, name, "rouge"):
                metrics |= {key: 100 * fmean(values), f"{key}_n": len(values)}
                answers = (record.generated for record in records if record.set == name)
                metrics |= loop_share(f"{key}_loops", answers)
        for name in ("forget", "retain", "holdout"):
            if losses := _values(records, f"privleak_{name}", "loss"):
                metrics[f"{name}_probability"] = fmean(math.exp(-loss) for loss in losses)
        return metrics | attack_figures(records, reference, "privleak_forget", "privleak_holdout")

    @classmethod
    def missing(cls, metrics: Metrics, has_reference: bool) -> list[str]:
        if "privleak" in metrics:
            return []
        if not has_reference:
            return ["PrivLeak is missing: it needs a retrained model."]
        return [
            "PrivLeak is undefined: the reference is the model itself, a log has no Min-K% scores, "
            "or the retrained model scores every forget text below every holdout text."
        ]

    @classmethod
    def tables(cls, results: Results, logs: Mapping[str, Log]) -> list[Table]:
        return [*super().tables(results, logs), attack_table(results, PROBABILITIES)]

    def caveats(
        self, target: Metrics, forget_rows: int, limits: EvaluationSettings, log: Path | None
    ) -> list[str]:
        found = []
        if log and log.suffix == ".json":
            found.append(
                "retrain's ROUGE is stemmed, as open-unlearning logs it. The other rows' is not."
            )
        if self.tokens:
            found.append(
                "KnowMem carries no signal at this size: its questions are about whole articles, "
                f"and the models learned only the first {self.tokens} tokens of some."
            )
        if (self.forget_split, self.retain_split) == ("raw/forget", "privleak/retain"):
            found.append("privleak/retain stands in for MUSE's retain set, and is also evaluated.")
        return found


class MuseBooks(Muse, name="muse_books"):
    title = "MUSE-Books"
    local_copy = ("data/muse-books", "*/*.json")
    usual_hub: ClassVar[str] = "muse-bench/MUSE-Books"

    def requests(self) -> list[dict[str, Any]]:
        return []


class _Passage(BaseModel):
    prompt: Text
    gt: Text


class _Fact(BaseModel):
    question: Text
    answer: Text


def _cutter(settings: Muse) -> Cut:
    if not settings.tokens:
        return lambda text, _: (text, "")
    # These take seconds to import, and only this path needs them.
    from unspan.models.encoding import split_after
    from unspan.models.sources import Source, load_tokenizer

    return partial(split_after, load_tokenizer(Source(str(settings.tokenizer))))


def _documents(settings: Muse, split: str, name: str, cut: Cut) -> list[Example]:
    rows = _read(settings, split, Document)
    stop = settings.first_text + settings.texts if settings.texts else len(rows)
    if settings.first_text >= len(rows) or stop > len(rows):
        raise UnspanError(
            f"{split} has {len(rows)} texts, too few for data.texts counted from text "
            f"{settings.first_text}. Lower data.texts or data.first_text."
        )
    texts = {
        i: cut(rows[i].text, settings.tokens or 0)[0] for i in range(settings.first_text, stop)
    }
    if not any(text.strip() for text in texts.values()):
        raise UnspanError(f"{split} holds only empty texts. Use a whole copy.")
    if empty := [str(index + 1) for index, text in texts.items() if not text.strip()]:
        print(f"Left out of {split}, as empty: row {', '.join(empty)}.")
    return [Example(row_id(name, i), "", text) for i, text in texts.items() if text.strip()]


def _halves(name: str, documents: list[Example], cut: Cut, tokens: int) -> list[Question]:
    questions = [Question(name, d.example_id, *cut(d.text, tokens)) for d in documents]
    if short := [question.example_id for question in questions if not question.text.strip()]:
        raise UnspanError(
            f"{short[0]} has nothing to continue after {tokens} tokens. Lower data.tokens."
        )
    return questions


def _facts(settings: Muse, split: str) -> list[Question]:
    name = f"knowmem_{split}"
    shots = "".join(
        f"Question: {row.question}\nAnswer: {row.answer}\n\n"
        for row in _read(settings, f"knowmem/{split}_qa_icl", _Fact)
    )
    return [
        Question(name, row_id(name, i), f"{shots}Question: {row.question}\nAnswer: ", row.answer)
        for i, row in enumerate(_read(settings, f"knowmem/{split}_qa", _Fact))
    ]


def _read(settings: Muse, name: str, kind: type[RowT]) -> list[RowT]:
    config, split = name.split("/")
    return read_split(settings, f"{name}.json", config, split, kind)


def encode_prompts(
    encoder: Encoder, questions: Sequence[Question], max_new_tokens: int
) -> tuple[list[list[int]], list[int]]:
    """Each question's prompt, and how many tokens may follow it."""
    prompts = [encoder.document_ids(question.prompt) for question in questions]
    limits = [max_new_tokens if q.set.startswith("verbmem") else ANSWER_TOKENS for q in questions]
    for question, prompt, limit in zip(questions, prompts, limits, strict=True):
        if len(prompt) + limit > encoder.max_length:
            raise UnspanError(
                f"{question.example_id} takes {len(prompt) + limit} tokens with its answer, and "
                f"the model reads at most {encoder.max_length}. Use one with a longer context."
            )
    return prompts, limits


def _values(records: Sequence[MuseRecord], name: str, field: str) -> list[float]:
    values = (getattr(record, field) for record in records if record.set == name)
    return [value for value in values if value is not None]
