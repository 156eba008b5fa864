"""What every stage does around its own work."""

import gc
import sys
import time
from collections.abc import Callable
from contextlib import nullcontext
from functools import reduce
from typing import Any

import psutil

from unspan.core.errors import UnspanError, exit_on_error
from unspan.core.memory import describe_peaks, watch_memory
from unspan.project import launch, paths
from unspan.project.params import parse_params, read_yaml


def run_stage(main: Callable[..., None], shared: bool = False) -> None:
    """Call `main(params, *arguments)`, as dvc.yaml's `python -m stages.NAME ARGUMENTS` asks.

    Several processes can run a `shared` stage together.
    """
    gc.freeze()
    gc.enable()
    spec = sys.modules["__main__"].__spec__
    module, arguments = spec.name if spec else "", [a for a in sys.argv[1:] if a != launch.LAUNCHED]
    joined = launch.LAUNCHED in sys.argv
    with exit_on_error():
        before = read_yaml(paths.PARAMS)
        params = parse_params(before)
        if shared and not joined and launch.wanted():
            sys.exit(launch.launch(module, arguments))
        with launch.launched() if joined else nullcontext():
            watch_memory()
            main(params, *arguments)
            _refuse_edits(module, arguments, before, read_yaml(paths.PARAMS))
            seconds = time.time() - psutil.Process().create_time()
            print(f"Took {seconds:.0f} s; peak memory {describe_peaks()}.")


def _refuse_edits(module: str, arguments: list[str], before: Any, after: Any) -> None:
    """DVC reads the params once the stage ends, and would file the old output under new values."""
    if before == after:
        return
    entry = "".join(arguments)
    for stage in read_yaml(paths.PIPELINE)["stages"].values():
        body = stage.get("do", stage)
        if module not in body["cmd"].split():
            continue
        for key in body.get("params", []):
            parts = key.replace("${key}", entry).split(".") if isinstance(key, str) else []
            if reduce(_child, parts, before) != reduce(_child, parts, after):
                raise UnspanError(
                    f"{'.'.join(parts) or 'A value'} changed in params.yaml while this stage ran, "
                    "so its output is out of date. Run `dvc repro` again."
                )


def _child(block: Any, key: str) -> Any:
    return block.get(key) if isinstance(block, dict) else None
