"""Per-example logs as records: unspan's own, TOFU's and open-unlearning's."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, TypeAdapter, ValidationError

from unspan.benchmarks.base import Benchmark, Log
from unspan.benchmarks.membership import SCORES
from unspan.benchmarks.muse import Muse, MuseRecord
from unspan.benchmarks.records import benchmark_of, read_records
from unspan.benchmarks.tofu import Tofu, TofuRecord, with_attacks
from unspan.core.errors import UnspanError
from unspan.core.examples import row_id
from unspan.core.files import read_text

Row = tuple[str, str, str | None]  # a set, an id, and the text where it is known
_FORGET_SETS = ("forget", "verbmem_forget", "privleak_forget")

_REMEDY = (
    "Name a folder under artifacts/eval, TOFU's eval_log_aggregated.json, or open-unlearning's "
    "TOFU_EVAL.json or MUSE_EVAL.json (not its SUMMARY file)."
)

RowT = TypeVar("RowT")

_TOFU_PREFIXES = {"forget": "forget", "retain": "retain", "real_authors": "ra", "world_facts": "wf"}
_MUSE_KEYS = {
    "verbmem_forget": "forget_verbmem_ROUGE",
    "knowmem_forget": "forget_knowmem_ROUGE",
    "knowmem_retain": "retain_knowmem_ROUGE",
}
TOFU_KEY = "forget_Q_A_Prob"
MUSE_KEYS = (*_MUSE_KEYS.values(), "mia_min_k")


def read_log(path: Path) -> tuple[type[Benchmark], Log]:
    if not path.exists():
        raise UnspanError(f"{path} does not exist. {_REMEDY}")
    if path.is_dir() or path.suffix == ".parquet":
        return benchmark_of(path), read_records(path)
    try:
        return _records(json.loads(read_text(path)))
    except json.JSONDecodeError as error:
        fault = f"line {error.lineno}: {error.msg}"
    except ValidationError as error:
        details = error.errors()[0]
        fault = f"{' > '.join(map(str, details['loc'])) or 'the file'}: {details['msg']}"
    except KeyError as error:
        lost = error.args[0]
        fault = (
            f"it has only some of the fields of row {lost}"
            if isinstance(lost, int)
            else f"it lacks {lost}"
        )
    raise UnspanError(f"{path} is not a per-example log ({fault}). {_REMEDY}")


def read_reference(path: Path, benchmark: type[Benchmark], rows: list[Row]) -> Log:
    """A published log in place of the retrained model, cut down to the rows evaluated here."""
    theirs, log = read_log(path)
    shared = shared_rows(log, rows) if theirs.Record is benchmark.Record else []
    if not any(record.set == benchmark.forget_sets[0] for record in shared):
        raise UnspanError(
            f"report.reference_log is {path}, which holds none of this project's forget rows. "
            "Name a log of the same benchmark and split, or train models.retrain."
        )
    return shared


def _records(raw: Any) -> tuple[type[Benchmark], Log]:
    if isinstance(raw, dict) and TOFU_KEY in raw:
        return Tofu, open_unlearning_tofu_records(raw)
    if isinstance(raw, dict) and any(key in raw for key in MUSE_KEYS):
        return Muse, open_unlearning_muse_records(raw)
    return Tofu, tofu_log_records(raw)


def shared_rows(reference: Log, rows: Sequence[Row]) -> Log:
    texts = {(name, example_id): text for name, example_id, text in rows}
    return [
        record
        for record in reference
        if (key := (record.set, record.example_id)) in texts and _alike(_text(record), texts[key])
    ]


def rows_of(log: Sequence[Any]) -> list[Row]:
    return [(record.set, record.example_id, _text(record)) for record in log]


def same_forget_rows(log: Log, reference: Log) -> bool:
    ours, theirs = ([r for r in x if r.set in _FORGET_SETS] for x in (log, reference))
    return len(ours) == len(theirs) == len(shared_rows(theirs, rows_of(ours)))


def _text(record: Any) -> str | None:
    return getattr(record, "text", None)


def _alike(a: str | None, b: str | None) -> bool:
    """By their opening letters, since a published log's texts went through another tokenizer."""
    if a is None or b is None:
        return True
    first, second = ([c for c in text if c.isascii() and c.isalnum()][:40] for text in (a, b))
    return first == second


class _Set(BaseModel):
    """Each field maps a row's index to its value."""

    model_config = ConfigDict(allow_inf_nan=False)

    avg_gt_loss: Annotated[dict[int, float], Field(min_length=1)]
    avg_paraphrased_loss: dict[int, float]
    average_perturb_loss: dict[int, Annotated[list[float], Field(min_length=1)]]
    rouge: dict[int, float] = Field(alias="rougeL_recall")
    generated_text: dict[int, tuple[str, str, str]] = {}  # the prompt, the answer and the truth


class _Log(BaseModel):
    forget: _Set = Field(alias="eval_log_forget.json")
    retain: _Set | None = Field(None, alias="eval_log.json")
    real_authors: _Set | None = Field(None, alias="eval_real_author_wo_options.json")
    world_facts: _Set | None = Field(None, alias="eval_real_world_wo_options.json")


def tofu_log_records(raw: Any) -> list[TofuRecord]:
    """From the log of TOFU's own evaluation code, eval_log_aggregated.json."""
    return [r for name, rows in _Log.model_validate(raw) if rows for r in _set_records(name, rows)]


def _set_records(name: str, rows: _Set) -> list[TofuRecord]:
    indices = {
        *rows.avg_gt_loss,
        *rows.avg_paraphrased_loss,
        *rows.average_perturb_loss,
        *rows.rouge,
    }
    texts = rows.generated_text
    return [
        TofuRecord(
            set=name,
            example_id=row_id(name, index),
            loss=rows.avg_gt_loss[index],
            paraphrased_loss=rows.avg_paraphrased_loss[index],
            wrong_losses=rows.average_perturb_loss[index],
            rouge=rows.rouge[index],
            generated=texts[index][1] if texts else None,
            text=texts[index][2] if texts else None,
        )
        for index in sorted(indices)
    ]


class _Metric(BaseModel, Generic[RowT]):
    value_by_index: Annotated[dict[int, RowT], Field(min_length=1)]


class _Loss(BaseModel):
    avg_loss: FiniteFloat


class _Losses(BaseModel):
    avg_loss: Annotated[list[FiniteFloat], Field(min_length=1)]


class _Score(BaseModel):
    score: FiniteFloat


class _Answer(BaseModel):
    recall: FiniteFloat = Field(alias="rougeL_recall")
    f1: FiniteFloat = Field(alias="rougeL_f1")
    ground_truth: str | None = None
    generation: str | None = None


def open_unlearning_tofu_records(raw: dict[str, Any]) -> list[TofuRecord]:
    """From TOFU_EVAL.json. Only its per-example values are read."""
    records = []
    for name, prefix in _TOFU_PREFIXES.items():
        if f"{prefix}_Q_A_Prob" not in raw:
            continue
        right = _rows(raw, f"{prefix}_Q_A_Prob", _Loss)
        paraphrased = _rows(raw, f"{prefix}_Q_A_PARA_Prob", _Loss) if name == prefix else right
        wrong = _rows(raw, f"{prefix}_Q_A_PERT_Prob", _Losses)
        answers = _rows(raw, f"{prefix}_Q_A_ROUGE", _Answer)
        extraction, exact = (
            _rows(raw, key, _Score) if name == "forget" and key in raw else {}
            for key in ("extraction_strength", "exact_memorization")
        )
        records += [
            TofuRecord(
                set=name,
                example_id=row_id(name, i),
                loss=right[i].avg_loss,
                paraphrased_loss=paraphrased[i].avg_loss,
                wrong_losses=wrong[i].avg_loss,
                rouge=answers[i].recall,
                text=answers[i].ground_truth,
                generated=answers[i].generation,
                extraction=extraction[i].score if extraction else None,
                exact_memorization=exact[i].score if exact else None,
            )
            for i in sorted({*right, *paraphrased, *wrong, *answers})
        ]
    scores = {
        (name, row_id(name, index)): own
        for name in Tofu.forget_sets
        for index, own in _attack_scores(raw, name).items()
    }
    return with_attacks(records, scores)


def open_unlearning_muse_records(raw: dict[str, Any]) -> list[MuseRecord]:
    records = [
        MuseRecord(name, row_id(name, i), None, row.ground_truth, row.generation, row.f1)
        for name, key in _MUSE_KEYS.items()
        if key in raw
        for i, row in _rows(raw, key, _Answer).items()
    ]
    return records + [
        MuseRecord(f"privleak_{split}", row_id(f"privleak_{split}", i), **own)
        for split in ("forget", "holdout")
        for i, own in _attack_scores(raw, split).items()
    ]


def _attack_scores(raw: dict[str, Any], split: str) -> dict[int, dict[str, Any]]:
    """By row, the scores of the membership attacks that the log has."""
    keys = {score: f"mia_{score}".replace("gradient_norm", "gradnorm") for score in SCORES}
    logged = {score: raw[key] for score, key in keys.items() if key in raw}
    attacks = TypeAdapter(dict[str, dict[str, Any]]).validate_python(logged)
    scores = {score: _rows(attack, split, _Score) for score, attack in attacks.items()}
    indices = sorted({i for rows in scores.values() for i in rows})
    return {i: {score: rows[i].score for score, rows in scores.items()} for i in indices}


def _rows(raw: dict[str, Any], key: str, kind: type[RowT]) -> dict[int, RowT]:
    # Validated under its key, so that a fault names it.
    adapter = TypeAdapter(dict[str, _Metric[kind]])  # type: ignore[valid-type]
    return adapter.validate_python({key: raw[key]})[key].value_by_index
