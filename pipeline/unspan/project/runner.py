"""What every stage does around its own work."""

import gc
import sys
import time
from contextlib import AbstractContextManager, nullcontext
from importlib import import_module
from pathlib import Path
from typing import Any

import psutil

from unspan.core.errors import UnspanError, exit_on_error
from unspan.core.memory import describe_peaks, watch_memory
from unspan.project import launch, paths
from unspan.project.params import parse_params, read_yaml
from unspan.project.plan import is_needed, require_current, write_placeholders
from unspan.project.plugins import load_plugins
from unspan.project.stages import Stage, list_stages, look_up
from unspan.project.timings import record_seconds


def run_stage(command: list[str]) -> None:
    """Call `main(params, KEY)` of stages/SCRIPT.py, as `python -m stages SCRIPT KEY` asks.

    Several processes can run a script together if it sets `SHARED`.
    """
    words, joined = (
        [word for word in command if word != launch.LAUNCHED],
        launch.LAUNCHED in command,
    )
    with exit_on_error():
        before = read_yaml(paths.PARAMS)
        load_plugins(Path())
        params, stage = parse_params(before), _find(words)
        require_current(stage, params)
        if not is_needed(stage, params):
            write_placeholders(stage)
            print("Skipped, because no run needs it.")
            return
        script = import_module(f"stages.{stage.script}")
        gc.freeze()
        gc.enable()
        if getattr(script, "SHARED", False) and not joined and launch.wanted():
            sys.exit(launch.launch(words))
        with launch.launched() if joined else nullcontext(), _products():
            watch_memory()
            script.main(params, *stage.arguments)
            _refuse_edits(stage, before, read_yaml(paths.PARAMS))
            seconds = time.time() - psutil.Process().create_time()
            print(f"Took {seconds:.0f} s; peak memory {describe_peaks()}.")
            record_seconds(stage, params, seconds)


def _products() -> AbstractContextManager[None]:
    """A stage that does without torch is spared the seconds of importing it."""
    if "torch" not in sys.modules:
        return nullcontext()
    from unspan.models.products import fast_products

    return fast_products()


def _find(words: list[str]) -> Stage:
    for stage in list_stages(Path()):
        if [stage.script, *stage.arguments] == words:
            return stage
    raise UnspanError(f"dvc.yaml has no stage {'@'.join(words)!r}. `dvc stage list` names them.")


def _refuse_edits(stage: Stage, before: Any, after: Any) -> None:
    """DVC reads the params once the stage ends, and would file the old output under new values."""
    for key in stage.params:
        if look_up(before, key) != look_up(after, key):
            raise UnspanError(
                f"{key or 'A value'} changed in params.yaml while this stage ran, so its output "
                "is out of date. Run `dvc repro` again."
            )
