"""The log of TOFU's own evaluation code, eval_log_aggregated.json."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from unspan.core.examples import Record, row_id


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


def tofu_records(raw: Any) -> list[Record]:
    return [r for name, rows in _Log.model_validate(raw) if rows for r in _records(name, rows)]


def _records(name: str, rows: _Set) -> list[Record]:
    indices = {
        *rows.avg_gt_loss,
        *rows.avg_paraphrased_loss,
        *rows.average_perturb_loss,
        *rows.rouge,
    }
    texts = rows.generated_text
    return [
        Record(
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
