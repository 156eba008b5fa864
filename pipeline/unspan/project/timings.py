"""How long each stage took when it last ran, also inside an experiment.

A time differs from run to run, so it is part of no artifact. It lies in DVC's local folder.
"""

import hashlib
import json
import os
from collections.abc import Sequence
from pathlib import Path

from unspan.project.params import Params
from unspan.project.plan import is_needed
from unspan.project.stages import Stage

FILE = Path(".dvc/tmp/unspan-seconds.txt")
_GIVEN = ("plan", "prepare", "model", "ready", "tracking")  # no method pays for these
_NOT_FOR_TRAINING = {"runs", "unlearn", "evaluation", "general", "audits", "report", "verdict"}


def record_seconds(stage: Stage, params: Params, seconds: float) -> None:
    """In an experiment's copy, DVC_ROOT is the project itself."""
    path = Path(os.environ.get("DVC_ROOT", "."), FILE)
    if path.parent.is_dir():
        with path.open("a", encoding="utf-8") as file:
            file.write(f"{_key(stage, params)} {seconds:.1f}\n")


def run_seconds(stages: Sequence[Stage], params: Params, run: str) -> float | None:
    """Of unlearning and of all that it needs but the target. None if a stage ran elsewhere."""
    lines = FILE.read_text(encoding="utf-8").splitlines() if FILE.exists() else []
    took = dict(line.partition(" ")[::2] for line in lines)
    needed = [stage for stage in stages if str(stage) == f"unlearn@{run}"]
    for stage in reversed(stages):
        inputs = [path for later in needed for path in later.inputs]
        if any(output.is_relative_to(path) for output in stage.outputs for path in inputs):
            needed.append(stage)
    keys = [_key(s, params) for s in needed if s.script not in _GIVEN and is_needed(s, params)]
    return sum(float(took[key]) for key in keys) if all(key in took for key in keys) else None


def _key(stage: Stage, params: Params) -> str:
    blocks = [(name, block) for name, block in params if name not in _NOT_FOR_TRAINING]
    own = params.runs[stage.key].as_block() if stage.script == "unlearn" else {}
    return hashlib.sha256(f"{stage} {blocks} {json.dumps(own)}".encode()).hexdigest()[:32]
