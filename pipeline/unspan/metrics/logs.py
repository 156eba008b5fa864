"""Per-example logs as records: our own, and those of TOFU's evaluation code."""

from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from unspan.core.errors import UnspanError
from unspan.core.examples import Record
from unspan.storage.files import read_text
from unspan.storage.records import read_records


class _TofuSet(BaseModel):
    """Each field maps a row's index to its value."""

    model_config = ConfigDict(allow_inf_nan=False)

    avg_gt_loss: Annotated[dict[str, float], Field(min_length=1)]
    avg_paraphrased_loss: dict[str, float]
    average_perturb_loss: dict[str, Annotated[list[float], Field(min_length=1)]]
    rouge: dict[str, float] = Field(alias="rougeL_recall")


class _TofuLog(BaseModel):
    forget: _TofuSet = Field(alias="eval_log_forget.json")
    retain: _TofuSet | None = Field(None, alias="eval_log.json")
    real_authors: _TofuSet | None = Field(None, alias="eval_real_author_wo_options.json")
    world_facts: _TofuSet | None = Field(None, alias="eval_real_world_wo_options.json")


def read_log(path: Path) -> list[Record]:
    if not path.exists():
        raise UnspanError(
            f"{path} does not exist. Name a folder under artifacts/eval, or a TOFU log."
        )
    return read_records(path) if path.is_dir() or path.suffix == ".parquet" else _read_tofu(path)


def _read_tofu(path: Path) -> list[Record]:
    remedy = "Name TOFU's eval_log_aggregated.json, or a folder under artifacts/eval."
    try:
        log = _TofuLog.model_validate_json(read_text(path))
        return [record for name, rows in log if rows for record in _records(name, rows)]
    except ValidationError as error:
        fault = error.errors()[0]
        where = " > ".join(map(str, fault["loc"])) or "the file"
        raise UnspanError(f"{path} is not a TOFU log ({where}: {fault['msg']}). {remedy}") from None
    except KeyError as error:
        raise UnspanError(f"{path} has only some of the fields of row {error}. {remedy}") from None


def _records(name: str, rows: _TofuSet) -> list[Record]:
    indices = {**rows.avg_gt_loss, **rows.avg_paraphrased_loss, **rows.average_perturb_loss}
    return [
        Record(
            set=name,
            example_id=index,
            loss=rows.avg_gt_loss[index],
            paraphrased_loss=rows.avg_paraphrased_loss[index],
            wrong_losses=rows.average_perturb_loss[index],
            rouge=rows.rouge[index],
        )
        for index in indices | rows.rouge
    ]
