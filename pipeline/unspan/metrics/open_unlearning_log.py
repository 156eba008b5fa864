"""open-unlearning's TOFU_EVAL.json and MUSE_EVAL.json. Only their per-example values are read."""

from typing import Annotated, Any, Generic, TypeVar

from pydantic import BaseModel, Field, FiniteFloat, TypeAdapter

from unspan.core.examples import MEMBERSHIP_SCORES, MuseRecord, Record, row_id

RowT = TypeVar("RowT")

_TOFU_PREFIXES = {"forget": "forget", "retain": "retain", "real_authors": "ra", "world_facts": "wf"}
_MUSE_KEYS = {
    "verbmem_forget": "forget_verbmem_ROUGE",
    "knowmem_forget": "forget_knowmem_ROUGE",
    "knowmem_retain": "retain_knowmem_ROUGE",
}
TOFU_KEY = "forget_Q_A_Prob"
MUSE_KEYS = (*_MUSE_KEYS.values(), "mia_min_k")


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


def tofu_records(raw: dict[str, Any]) -> list[Record]:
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
            Record(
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
    return records


def muse_records(raw: dict[str, Any]) -> list[MuseRecord]:
    records = [
        MuseRecord(name, row_id(name, i), None, row.ground_truth, row.generation, row.f1)
        for name, key in _MUSE_KEYS.items()
        if key in raw
        for i, row in _rows(raw, key, _Answer).items()
    ]
    logged = {score: raw[f"mia_{score}"] for score in MEMBERSHIP_SCORES if f"mia_{score}" in raw}
    attacks = TypeAdapter(dict[str, dict[str, Any]]).validate_python(logged)
    for split in ("forget", "holdout"):
        name = f"privleak_{split}"
        scores = {score: _rows(attack, split, _Score) for score, attack in attacks.items()}
        for i in sorted({i for rows in scores.values() for i in rows}):
            values: dict[str, Any] = {score: rows[i].score for score, rows in scores.items()}
            records.append(MuseRecord(name, row_id(name, i), **values))
    return records


def _rows(raw: dict[str, Any], key: str, kind: type[RowT]) -> dict[int, RowT]:
    # Validated under its key, so that a fault names it.
    adapter = TypeAdapter(dict[str, _Metric[kind]])  # type: ignore[valid-type]
    return adapter.validate_python({key: raw[key]})[key].value_by_index
