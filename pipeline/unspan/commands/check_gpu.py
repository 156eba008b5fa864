"""`unspan check-gpu`: the stages on random weights, against the CPU and at full size."""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from transformers import PreTrainedConfig

from unspan.commands.check_attention import check_attention
from unspan.commands.differences import difference
from unspan.commands.random_models import save_random_model, shaped
from unspan.core.errors import UnspanError
from unspan.core.files import remove
from unspan.models.devices import device
from unspan.project import paths
from unspan.project.edits import Draft
from unspan.project.params import load_params
from unspan.project.plan import is_needed, write_placeholders, write_plan
from unspan.project.presets import preset_text
from unspan.project.stages import Stage, list_stages
from unspan.project.template import copy_template

PARTS = ("attention", "agreement", "1b", "7b")
# Adam steps by a gradient's sign where it is tiny, and a draw can fall on either side of a tie.
TOLERANCES = {"model": 0.03, "unlearn": 0.03, "sample": 0.03, "evaluate": 0.03}
TOLERANCE = 0.003
# In bf16 that happens often, and the factors are fitted on drawn labels.
BF16_TOLERANCES = {"model": 0.3, "unlearn": 0.3, "sample": 0.3, "factors": 0.5}
BF16_TOLERANCE = 0.1
WITHOUT_DEVICE = ("plan", "prepare", "ready", "select", "vote", "report")
LAID_OUT = ("model", "gradients", "factors", "unlearn")  # as memory allows
NARROWER_ON_CPU = 16
BLOCKS_OF_7B = 4

_COMMON = {
    "finetune.warmup_epochs": 0.0,
    "finetune.freeze_embeddings": False,
    "unlearn.warmup_epochs": 0.0,
    "unlearn.freeze_embeddings": False,
    "unlearn.epochs": 2,
    "span.sampler.temperature": 30.0,  # random weights would always take the shortest span
    "runs": {"span_npo_kl": {"selector": "span", "objective": "token_npo", "retain": "kl"}},
    "evaluation.max_new_tokens": 32,
}
SMALL = _COMMON | {
    # On random weights the recipe asks and answers noise, so two devices would soon part ways.
    "runs.level": {"selector": "unspan", "objective": "level"},
    "data.forget_authors": 3,
    "data.questions": 3,
    "finetune.lr": 3e-3,
}
# Steps that fill a GPU's micro-batches, in the precision of the presets.
LARGE = _COMMON | {
    "runs.unspan": {"selector": "facts", "objective": "erase", "rounds": 1},
    "data.forget_authors": 20,
    "data.retain_authors": 20,
    "data.questions": 6,
    "finetune.epochs": 1,
    "finetune.batch_size": 128,
    "unlearn.batch_size": 60,
    "unlearn.lr": 1e-5,
}
BF16 = dict.fromkeys(
    [f"{block}.compute_dtype" for block in ("finetune", "unlearn", "influence")]
    + ["span.sampler.dtype"],
    "bfloat16",
)


@dataclass(frozen=True)
class Usage:
    seconds: float
    host: float  # peak GB
    gpu: float | None


def check_gpu(parts: Sequence[str], scratch: Path | None) -> None:
    if unknown := [part for part in parts if part not in PARTS]:
        raise UnspanError(f"There is no part {unknown[0]!r}. Choose from {', '.join(PARTS)}.")
    on = device()
    if on.type == "cuda":
        print(f"{torch.cuda.get_device_name(on)}, torch {torch.__version__}")
    else:
        print(f"No GPU: this runs on the CPU, with models {NARROWER_ON_CPU} times narrower.")
    for part in parts or PARTS:
        print(f"\n{part}", flush=True)
        with tempfile.TemporaryDirectory(prefix="unspan-", dir=scratch) as folder:
            if part == "attention":
                check_attention(on, NARROWER_ON_CPU if on.type == "cpu" else 1)
            elif part == "agreement":
                _agreement(Path(folder), on)
            else:
                _at_size(Path(folder), on, part)


def scratch_project(
    root: Path, config: PreTrainedConfig | None, changes: Mapping[str, Any], on: torch.device
) -> list[Stage]:
    """`quick` without a retrained model. With a `config`, on random weights of that shape."""
    copy_template(root)
    draft = Draft(preset_text("quick"))
    del draft.blocks["models"]["retrain"]
    if config:
        save_random_model(root / "base", config, on)
        draft.set("models.target.folder", str(root.resolve() / "base"))
    _write_params(root, draft, changes)
    params = load_params(root)
    stages = list(list_stages(root))
    write_placeholders(next(stage for stage in stages if stage.script == "tracking"))
    return [stage for stage in stages if is_needed(stage, params)]


def run(stage: Stage, **variables: str) -> Usage:
    """As DVC would, with these variables in its environment."""
    command = [sys.executable, "-m", "stages", stage.script, *stage.arguments]
    started = time.monotonic()
    done = subprocess.run(
        command, cwd=stage.root, env=os.environ | variables, capture_output=True, text=True
    )
    if done.returncode:
        raise UnspanError(f"The stage {stage} failed:\n{done.stderr[-3000:]}")
    host, gpu = re.findall(r"peak memory (\S+) GB(?:, and (\S+) GB)?", done.stdout)[-1]
    return Usage(time.monotonic() - started, float(host), float(gpu) if gpu else None)


def _agreement(root: Path, on: torch.device) -> None:
    """Every run of a stage gets the same inputs, so that no difference is handed on."""
    failed = []
    for stage in scratch_project(root, shaped("small"), SMALL, torch.device("cpu")):
        run(stage, UNSPAN_DEVICE="cpu", UNSPAN_PROCESSES="1", UNSPAN_LAUNCHER="")
        if stage.script in WITHOUT_DEVICE:
            continue
        allowed = TOLERANCES.get(stage.script, TOLERANCE)
        errors = {"fp32": (_rerun(stage, {}), allowed)}
        if stage.script in LAID_OUT:
            errors["short of memory"] = _rerun(stage, {}, UNSPAN_MEMORY_GB="0.001"), allowed
        if stage.script not in ("evaluate", "direction"):
            errors["bf16"] = _rerun(stage, BF16), BF16_TOLERANCES.get(stage.script, BF16_TOLERANCE)
        for way, (error, limit) in errors.items():
            print(f"{stage!s:<22}{way:<17}differs by {error:.1e}, of {limit} allowed", flush=True)
            failed += [f"{stage} ({way})"] * (error > limit)
    if failed:
        raise UnspanError(
            f"On {on}, {', '.join(failed)} gave other results than on the CPU. Do not rely on this "
            "device; try another driver or release of torch."
        )


def _rerun(stage: Stage, changes: Mapping[str, Any], **variables: str) -> float:
    """How far its outputs are from those that were there, which it puts back."""
    params = stage.root / paths.PARAMS
    original = params.read_text()
    _write_params(stage.root, Draft.of(params), changes)
    write_plan(stage.root, load_params(stage.root))
    kept = [path.rename(path.with_name(f"kept-{path.name}")) for path in stage.outputs]
    run(stage, **variables)
    start = {"model": stage.root / "base", "unlearn": stage.root / paths.TARGET}.get(stage.script)
    error = max(difference(*pair, start) for pair in zip(stage.outputs, kept, strict=True))
    for path, reference in zip(stage.outputs, kept, strict=True):
        remove(path)
        reference.rename(path)
    params.write_text(original)
    write_plan(stage.root, load_params(stage.root))
    return error


def _write_params(root: Path, draft: Draft, changes: Mapping[str, Any]) -> None:
    for key, value in changes.items():
        draft.set(key, deepcopy(value))
    (root / paths.PARAMS).write_text(draft.text)


def _at_size(root: Path, on: torch.device, part: str) -> None:
    narrower, changes = 1, LARGE | BF16
    if on.type == "cpu":
        narrower, changes = NARROWER_ON_CPU, LARGE | {"data.forget_authors": 2}
    # Snapshots would double the disk that this takes.
    variables = {"UNSPAN_SNAPSHOT_SECONDS": "86400"}
    config = shaped("llama3.2-1b", None, narrower)
    if part == "7b":
        config = shaped("llama2-7b", BLOCKS_OF_7B, narrower)
        # As tight for these blocks as 80 GB is for all, so that they are laid out alike.
        variables["UNSPAN_MEMORY_GB"] = str(12 / narrower**2)
    stages = scratch_project(root, config, changes, on)
    torch.cuda.empty_cache()
    print(f"{'Stage':<22}{'Seconds':>8}{'Host GB':>9}{'GPU GB':>8}")
    for stage in stages:
        used = run(stage, **variables)
        print(f"{stage!s:<22}{used.seconds:>8.0f}{used.host:>9}{used.gpu or '':>8}", flush=True)
