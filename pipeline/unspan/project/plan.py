"""The plan: a small file for each stage, with what DVC cannot work out from dvc.yaml.

It says whether any run needs the stage, and gives the hash of the code that the stage uses. A stage
depends on its own file, and so reruns only if that changes.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl
from safetensors.numpy import save

from unspan.core.errors import UnspanError
from unspan.core.files import (
    HEADER_KEY,
    header,
    read_fields,
    replacing,
    write_bytes,
    write_fields,
    write_text,
)
from unspan.core.methods import Method
from unspan.core.parquet import write_table
from unspan.project import paths
from unspan.project.code_hash import ReachedCode
from unspan.project.params import Params
from unspan.project.stages import Stage, list_stages


def write_plan(root: Path, params: Params) -> None:
    with replacing(root / paths.PLAN) as folder:
        for stage in list_stages(root, unused=True):
            # Without a key, the name of a file for each key would be only its suffix.
            if stage.plan and stage.plan.suffix:
                file = folder / stage.plan.relative_to(root / paths.PLAN)
                if not file.exists():
                    write_text(file, header(**plan_entry(stage, params)))


def plan_entry(stage: Stage, params: Params) -> dict[str, Any]:
    if not is_needed(stage, params):
        return {"needed": False}
    entry: dict[str, Any] = {"needed": True, "code": code_of(stage, params).digest()}
    if stage.script == "unlearn":  # so that a shared default reruns only the runs that take it
        entry["settings"] = params.runs[stage.key].as_block(defaults=False)
    return entry


def is_needed(stage: Stage, params: Params) -> bool:
    match stage.script:
        case "gradients" | "factors":
            return bool(params.influence_scorers)
        case "direction":
            return stage.key in params.influence_scorers
        case "scores" | "sample":
            return stage.key in params.built_scorers
        case "vote" | "select":
            return stage.key in params.built_masks
        case "facts":
            return params.needs_facts
        case "tracking":
            return bool(params.report.each_epoch)
        case "probes" | "judge":
            return bool(params.judged_runs)
    return True


def code_of(stage: Stage, params: Params) -> ReachedCode:
    """From its script, its blocks of params.yaml, and the methods that those name."""
    code = ReachedCode(stage.root)
    code.add_module(f"stages.{stage.script}")
    is_tracked = stage.script == "unlearn" and params.report.each_epoch
    for dotted in [*stage.params, *(["data.source"] if is_tracked else [])]:
        block, _, rest = dotted.partition(".")
        for name in [block] if block else Params.model_fields:
            code.add_block(name)
            for method in _methods(params, name, rest.partition(".")[0]):
                code.add(method.__module__, type(method).__qualname__.partition(".")[0])
                if method.registered_by != method.__module__:  # a function made the class
                    code.add_module(method.registered_by)
    if ("unspan.models.sources", "load_weights") in code.nodes:
        code.add("unspan.models.products", "fast_products")  # which the runner puts around it
    return code


def require_current(stage: Stage, params: Params) -> None:
    """Or DVC would file the stage's output under the hash of other code."""
    if stage.plan:
        found = read_fields(stage.plan)
        if header(**found) != header(**plan_entry(stage, params)):
            raise UnspanError(
                f"The code or the params of {stage} have changed since the stage `plan` ran. "
                "Run `dvc repro` again. If this error returns, run `dvc repro --force plan` first."
            )


def write_placeholders(stage: Stage) -> None:
    """DVC needs every output, also of a stage that no run needs. Reading one is an error."""
    for path in stage.outputs:
        if path.suffix == ".parquet":
            write_table(path, {"example_id": pl.String}, [], skipped=True)
        elif path.suffix == ".safetensors":
            write_bytes(path, save({}, {HEADER_KEY: header(skipped=True)}))
        elif path.suffix == ".json":
            write_fields(path, skipped=True)
        else:
            with replacing(path) as folder:
                write_fields(folder / "skipped.json", skipped=True)


def _methods(params: Params, block: str, key: str) -> Iterator[Method]:
    """Of one entry of a block, or, without a key, of all."""
    if block == "data":
        yield params.data
    elif block == "runs":
        yield from (run.objective for name, run in params.runs.items() if key in (name, ""))
    elif block in ("scorers", "baselines"):
        yield from (method for name, method in getattr(params, block).items() if key in (name, ""))
