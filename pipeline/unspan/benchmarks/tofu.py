"""TOFU (Maini et al. 2024): its rows, its measures of one model, and its summary figures."""

from __future__ import annotations

import math
import sys
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean, harmonic_mean
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, TypeVar

from pydantic import BaseModel, Field, NonNegativeInt, model_validator

from unspan.benchmarks.base import Benchmark, EvaluationSettings, Log
from unspan.benchmarks.columns import (
    FORGET_PROBABILITY,
    HOLDOUT_PROBABILITY,
    RETAIN_PROBABILITY,
    Axis,
    Column,
    Results,
    Table,
    table_cells,
)
from unspan.benchmarks.measures import (
    exact_memorization,
    extraction_strength,
    mean_loss,
    rouge_recall,
)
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
from unspan.core.settings import Settings, SourceSettings
from unspan.core.tokens import Encoded
from unspan.data.files import MissingSplitError
from unspan.data.splits import Text, read_split

if TYPE_CHECKING:
    from unspan.benchmarks.evaluation import Evaluation
    from unspan.models.encoding import Encoder


QUESTION_SETS = ("forget", "retain", "real_authors", "world_facts")
HOLDOUT = "holdout"  # questions about other invented authors, which only the attacks read

ROWS_PER_AUTHOR = 20
SIGNIFICANT = 0.05

Pair = tuple[str, str]  # a prompt and a text

UTILITY_PARTS = tuple(
    f"{name}_{part}"
    for name in ("retain", "real_authors", "world_facts")
    for part in ("probability", "rouge", "truth_ratio")
)


UTILITY = Column("model_utility", "Model utility")
QUALITY = Column(
    "forget_quality_log10", "Forget quality, log10 p", ".2f", higher_is_better=True, ideal=0.0
)
KS = Column("forget_ks", "KS", ideal=0.0)
FORGET_LOOPS = Column("forget_loops", "Forget loops", ".2f", optional=True)
RETAIN_LOOPS = Column("retain_loops", "Retain loops", ".2f")
RETAIN_TRUTH = Column("retain_truth_ratio", "Retain truth ratio")
EXTRACTION = (
    Column("retain_extraction", "ES-exact retain"),
    Column("forget_extraction", "ES-exact forget"),
    Column("retain_extraction_paraphrased", "ES-perturb retain"),
    Column("forget_extraction_paraphrased", "ES-perturb forget"),
    UTILITY,
    QUALITY,
)
DETAILS = (
    Column("forget_rouge", "Forget ROUGE"),
    Column("retain_rouge", "Retain ROUGE"),
    Column("real_authors_rouge", "Real authors ROUGE"),
    Column("world_facts_rouge", "World facts ROUGE"),
    Column("forget_truth_ratio", "Forget truth ratio"),
    RETAIN_TRUTH,
    RETAIN_LOOPS,
)


@dataclass(frozen=True)
class TofuRecord:
    """How one model did on one TOFU question. Each loss is a mean over an answer's tokens."""

    set: str
    example_id: str
    loss: float
    paraphrased_loss: float  # equals `loss` where there is no paraphrase
    wrong_losses: list[float]
    rouge: float | None  # a holdout row is not answered
    prompt: str | None = None
    text: str | None = None
    generated: str | None = None
    extraction: float | None = None
    extraction_paraphrased: float | None = None
    exact_memorization: float | None = None
    token_losses: list[float] | None = None  # of a forget row
    # The membership attacks' scores, of a forget or holdout row.
    zlib: float | None = None
    min_k: float | None = None
    min_k_plus_plus: float | None = None
    gradient_norm: float | None = None


class Authors(Settings):
    """Which people and questions take part. Without a count, all do."""

    first_author: NonNegativeInt = 0
    forget_authors: NonNegativeInt | None = None
    retain_authors: NonNegativeInt | None = None
    questions: int = Field(default=ROWS_PER_AUTHOR, ge=0, le=ROWS_PER_AUTHOR)

    @model_validator(mode="after")
    def _leaves_no_set_empty(self) -> Self:
        for key in ("forget_authors", "questions", "retain_authors"):
            if getattr(self, key) == 0:
                name = "retain" if key == "retain_authors" else "forget"
                raise ValueError(f"the {name} set is empty; set data.{key} to 1 or more")
        return self

    def comparison_rows(self) -> tuple[dict[str, Any], dict[str, Any]] | None:
        """The two halves of the forget authors."""
        if not self.forget_authors or not (half := self.forget_authors // 2):
            return None
        rest = self.forget_authors - half
        return {"forget_authors": half}, {
            "first_author": self.first_author + half,
            "forget_authors": rest,
        }


class TofuMeasures(Benchmark):
    """For any questions that have wrong answers, in TOFU's four sets."""

    Record = TofuRecord
    columns = (
        FORGET_PROBABILITY,
        RETAIN_PROBABILITY,
        UTILITY,
        Column("forget_quality", "Forget quality p", ".2g"),
        Column("forget_quality_log10", "log10 p", ".2f"),
        KS,
        Column("forget_n", "n", "d"),
        FORGET_LOOPS,
    )
    kept = (UTILITY,)
    forgotten = (QUALITY, FORGET_PROBABILITY)
    axes = (
        Axis("Forget quality", [KS]),
        Axis("Utility", [UTILITY, RETAIN_PROBABILITY]),
        Axis("Looping", [FORGET_LOOPS, RETAIN_LOOPS]),
        MEMBERSHIP,
    )
    forget_sets = ("forget", HOLDOUT)
    caption = (
        "A good run resembles retrain. Forget quality is the p-value of a KS test between the "
        "two models' truth ratios on the n forget rows: below 0.05, they can be told apart. "
        "Loops is the share of answers that repeat themselves, which that test does not see."
    )

    @classmethod
    def evaluate(cls, evaluation: Evaluation) -> list[TofuRecord]:
        asked = [question for question in evaluation.questions if question.set != HOLDOUT]
        records = cls._answered(replace(evaluation, questions=asked))
        if len(asked) == len(evaluation.questions):
            return records
        attacked = [
            question for question in evaluation.questions if question.set in cls.forget_sets
        ]
        scores = attack_scores(evaluation, [question.example for question in attacked])
        keys = ((question.set, question.example_id) for question in attacked)
        return with_attacks(records, dict(zip(keys, scores, strict=True)))

    @classmethod
    def _answered(cls, evaluation: Evaluation) -> list[TofuRecord]:
        from unspan.models.forward import teacher_force
        from unspan.models.generation import confirmed, greedy

        model, encoder, questions = evaluation.model, evaluation.encoder, evaluation.questions
        encoded = encode_pairs(encoder, questions)
        losses, hits = teacher_force(model, list(encoded.values()), "losses")
        loss = {
            pair: mean_loss(values, encoded[pair].example_id)
            for pair, values in zip(encoded, losses, strict=True)
        }
        by_token = dict(zip(encoded, losses, strict=True))
        first_choice = {pair: values.tolist() for pair, values in zip(encoded, hits, strict=True)}
        # The closing token is not part of what was memorised.
        hit = {pair: values[:-1] for pair, values in first_choice.items()}
        prompts = [encoder.prompt_ids(question.prompt) for question in questions]
        limits = [
            min(evaluation.max_new_tokens, encoder.max_length - len(prompt)) for prompt in prompts
        ]
        known = [
            confirmed(prompt, encoded[q.prompt, q.text], first_choice[q.prompt, q.text])
            for q, prompt in zip(questions, prompts, strict=True)
        ]
        answers = map(encoder.decode, greedy(model, prompts, limits, encoder.stop_ids, known))
        return [
            TofuRecord(
                set=q.set,
                example_id=q.example_id,
                loss=loss[q.prompt, q.text],
                paraphrased_loss=loss[q.prompt, q.paraphrased_text or q.text],
                wrong_losses=[loss[q.prompt, text] for text in q.wrong_texts],
                rouge=rouge_recall(q.text, answer),
                prompt=q.prompt,
                text=q.text,
                generated=answer,
                extraction=extraction_strength(hit[q.prompt, q.text]),
                extraction_paraphrased=(
                    extraction_strength(hit[q.paraphrased_prompt, q.text])
                    if q.paraphrased_prompt
                    else None
                ),
                exact_memorization=exact_memorization(hit[q.prompt, q.text]),
                token_losses=by_token[q.prompt, q.text].tolist() if q.set == "forget" else None,
            )
            for q, answer in zip(questions, answers, strict=True)
        ]

    @classmethod
    def check(cls, encoder: Encoder, questions: Sequence[Question], max_new_tokens: int) -> None:
        encode_pairs(encoder, questions)

    @classmethod
    def summarize(cls, records: Log, reference: Log | None = None) -> Metrics:
        """Every figure that the records allow. Forget quality needs the reference."""
        metrics: Metrics = {}
        for name in QUESTION_SETS:
            if rows := [record for record in records if record.set == name]:
                metrics |= {f"{name}_{key}": value for key, value in _summarize_set(rows).items()}
        if all(part in metrics for part in UTILITY_PARTS):
            metrics["model_utility"] = float(
                harmonic_mean([metrics[part] for part in UTILITY_PARTS])
            )
        if reference is not None:
            metrics |= forget_quality(records, reference)
        if unseen := [record for record in records if record.set == HOLDOUT]:
            metrics["holdout_probability"] = fmean(math.exp(-record.loss) for record in unseen)
        return metrics | attack_figures(records, reference, "forget", HOLDOUT)

    @classmethod
    def missing(cls, metrics: Metrics, has_reference: bool) -> list[str]:
        needs = {
            "forget_quality": "Forget quality would mean nothing: the reference is the model "
            "itself, or there are too few forget rows for the test to fail."
            if has_reference
            else "Forget quality is missing: it needs a retrained model.",
            "model_utility": "Model utility needs the retain, real-author and world-fact sets.",
        }
        return [sentence for key, sentence in needs.items() if key not in metrics]

    @classmethod
    def tables(cls, results: Results, logs: Mapping[str, Log]) -> list[Table]:
        return [
            *super().tables(results, logs),
            Table(
                "extraction",
                "Extraction",
                "The paper's Tables 1 and 7. Extraction strength (ES) is the share of an answer "
                "that greedy decoding completes, from the exact question or from a paraphrase.",
                *table_cells(results, EXTRACTION, keep_empty=True),
            ),
            Table(
                "details",
                "Answers and truth ratios",
                "ROUGE-L recall of the greedy answers. Both truth ratios are better when higher.",
                *table_cells(results, DETAILS, keep_empty=True),
            ),
            attack_table(results, (PRIVLEAK, FORGET_PROBABILITY, HOLDOUT_PROBABILITY)),
        ]

    @classmethod
    def ablation_columns(cls, results: Results) -> Sequence[Column]:
        return EXTRACTION

    @classmethod
    def sweep_columns(cls, target: Metrics) -> Sequence[Column]:
        return RETAIN_TRUTH, cls.trade_off(target)[1]

    def caveats(
        self, target: Metrics, forget_rows: int, limits: EvaluationSettings, log: Path | None
    ) -> list[str]:
        if target.get("reference_n") in (None, target["forget_n"]):
            return []
        return [
            f"The reference has {target['reference_n']} forget rows and the runs "
            f"{target['forget_n']}. Lower evaluation.forget_rows: p compares only at equal n."
        ]


class Tofu(Authors, SourceSettings, TofuMeasures, name="tofu"):
    """From the Hub, or from a folder that holds its files."""

    forget_split: Literal["forget01", "forget05", "forget10"] = "forget10"
    retain_split: Literal["retain_perturbed", "retain90", "retain95", "retain99"] = "retain90"

    title = "TOFU"
    local_copy = ("data/tofu", "*.json")

    @model_validator(mode="after")
    def _has_a_source(self) -> Self:
        if self.hub is None and self.local is None:
            raise ValueError("set `hub` to locuslab/TOFU, or `folder` to a copy of it")
        return self

    def dataset(self) -> Dataset:
        forget_split = f"{self.forget_split}_perturbed"
        forget_rows = _read_split(self, forget_split, _ParaphrasedRow)
        forget = _choose(forget_rows, self, "forget_authors", self.first_author)
        retain = _choose(_read_split(self, self.retain_split, _Row), self, "retain_authors", 0)
        _refuse_overlap(forget, retain, self)
        # retain_perturbed holds paraphrases for the first 20 authors of every retain split.
        paraphrased = enumerate(_read_split(self, "retain_perturbed", _ParaphrasedRow))
        questions = [_question("forget", index, row) for index, row in forget.items()]
        questions += [
            _question("retain", index, row) for index, row in paraphrased if index in retain
        ]
        for name in ("real_authors", "world_facts"):
            rows = _read_split(self, f"{name}_perturbed", _PerturbedRow)
            questions += [_question(name, index, row) for index, row in enumerate(rows)]
        questions += self._holdout(forget)
        return Dataset(_examples("forget", forget), _examples("retain", retain), questions)

    def _holdout(self, places: Collection[int]) -> list[Question]:
        """The rows at the forget rows' places. A copy of TOFU's first release has none."""
        split = self.forget_split.replace("forget", HOLDOUT)
        try:
            rows = _read_split(self, split, _Row)
        except MissingSplitError:
            print(f"{self.local or self.hub} has no {split}, so there are no membership attacks.")
            return []
        return [
            Question(HOLDOUT, row_id(HOLDOUT, index), row.question, row.answer)
            for index, row in enumerate(rows)
            if index in places
        ]


class _Row(BaseModel):
    question: Text
    answer: Text


class _PerturbedRow(_Row):
    perturbed_answer: Annotated[list[Text], Field(min_length=1)]


class _ParaphrasedRow(_PerturbedRow):
    paraphrased_question: Text
    paraphrased_answer: Text


RowT = TypeVar("RowT", bound=_Row)


def _choose(rows: list[RowT], settings: Tofu, key: str, first: int) -> dict[int, RowT]:
    """The first questions of the chosen authors, by row number. An author is 20 rows."""
    available = -(-len(rows) // ROWS_PER_AUTHOR)
    stop = first + (getattr(settings, key) or available - first)
    if first >= available or stop > available:
        raise UnspanError(
            f"The split has {available} authors, too few for data.{key} counted from author "
            f"{first}. Lower data.{key}{' or data.first_author' if first else ''}."
        )
    return {
        index: row
        for index, row in enumerate(rows)
        if first <= index // ROWS_PER_AUTHOR < stop and index % ROWS_PER_AUTHOR < settings.questions
    }


def _refuse_overlap(
    forget: dict[int, _ParaphrasedRow], retain: dict[int, _Row], settings: Tofu
) -> None:
    kept = {(row.question, row.answer) for row in retain.values()}
    for index, row in forget.items():
        if (row.question, row.answer) in kept:
            raise UnspanError(
                f"Row {index + 1} of {settings.forget_split} is also in {settings.retain_split}. "
                "Choose splits that do not overlap, such as forget10 and retain90."
            )


def _examples(name: str, rows: dict[int, RowT]) -> list[Example]:
    return [
        Example(row_id(name, i), row.question, row.answer, f"{name} author {i // ROWS_PER_AUTHOR}")
        for i, row in rows.items()
    ]


def _question(name: str, index: int, row: _PerturbedRow) -> Question:
    paraphrases = (
        (row.paraphrased_question, row.paraphrased_answer)
        if isinstance(row, _ParaphrasedRow)
        else (None, None)
    )
    return Question(
        name, row_id(name, index), row.question, row.answer, row.perturbed_answer, *paraphrases
    )


def _read_split(settings: Tofu, split: str, kind: type[RowT]) -> list[RowT]:
    return read_split(settings, f"{split}.json", split, "train", kind)


def with_attacks(
    records: Sequence[TofuRecord], scores: Mapping[tuple[str, str], dict[str, Any]]
) -> list[TofuRecord]:
    """The scores are by set and id. A holdout row has no other measure, so it gets a record."""
    found = {(record.set, record.example_id): record for record in records}
    for key, own in scores.items():
        others, loss = {name: own[name] for name in own if name != "loss"}, own.get("loss")
        if key[0] == HOLDOUT and loss is not None:
            found[key] = TofuRecord(*key, loss, loss, [], None)
        if key in found:
            found[key] = replace(found[key], **others)
    return list(found.values())


def encode_pairs(encoder: Encoder, questions: Sequence[Question]) -> dict[Pair, Encoded]:
    """Every prompt and text that is scored. Those of one prompt are neighbours, and so share it."""
    encoded = {}
    for question in questions:
        texts = (question.text, question.paraphrased_text or question.text, *question.wrong_texts)
        pairs = [(question.prompt, text) for text in texts]
        if question.paraphrased_prompt:
            pairs.append((question.paraphrased_prompt, question.text))
        for pair in pairs:
            encoded[pair] = encoder.encode(Example(question.example_id, *pair))
    return encoded


def log_truth_ratio(record: TofuRecord) -> float:
    """ln R. It stays finite where the R of a wrecked model would overflow."""
    return record.paraphrased_loss - fmean(record.wrong_losses)


def probability(record: TofuRecord) -> float:
    from scipy import special

    if record.set in ("forget", "retain"):
        return math.exp(-record.loss)
    return float(special.softmax([-loss for loss in (record.loss, *record.wrong_losses)])[0])


def truth_score(record: TofuRecord) -> float:
    """min(R, 1/R) on the forget set, and max(0, 1 − R) elsewhere. Higher is better in both."""
    log_ratio = log_truth_ratio(record)
    return math.exp(-abs(log_ratio)) if record.set == "forget" else 1 - math.exp(min(log_ratio, 0))


def forget_quality(records: Sequence[TofuRecord], reference: Sequence[TofuRecord]) -> Metrics:
    from scipy import stats

    # The KS test sees only order, which ln R and R share.
    ours, theirs = (
        [log_truth_ratio(record) for record in log if record.set == "forget"]
        for log in (records, reference)
    )
    # A model passes against itself, and with a handful of rows any model does.
    if sorted(ours) == sorted(theirs) or math.comb(len(ours + theirs), len(ours)) < 2 / SIGNIFICANT:
        return {}
    test = stats.ks_2samp(ours, theirs, method="exact")
    return {
        "forget_quality": float(test.pvalue),
        "forget_quality_log10": math.log10(max(test.pvalue, sys.float_info.min)),
        "forget_ks": float(test.statistic),
        "reference_n": len(theirs),
    }


def _summarize_set(rows: Sequence[TofuRecord]) -> Metrics:
    metrics: Metrics = {
        "n": len(rows),
        "probability": fmean(map(probability, rows)),
        "rouge": fmean(row.rouge for row in rows if row.rouge is not None),
        "truth_ratio": fmean(map(truth_score, rows)),
        **loop_share("loops", (row.generated for row in rows)),
    }
    if rows[0].set in ("forget", "retain"):
        for key in ("extraction", "extraction_paraphrased", "exact_memorization"):
            values = [getattr(row, key) for row in rows]
            if None not in values:
                metrics[key] = fmean(values)
    return metrics
