"""What every stage does around its own work."""

import resource
import sys
import time
from collections.abc import Callable
from functools import reduce
from typing import Any

import psutil

from unspan.core.errors import UnspanError, exit_on_error
from unspan.project import paths
from unspan.project.memory import watch_memory
from unspan.project.params import parse_params, read_yaml


def run_stage(main: Callable[..., None]) -> None:
    """Call `main(params, *arguments)`, as dvc.yaml's `python -m stages.NAME ARGUMENTS` asks."""
    with exit_on_error():
        watch_memory()
        before = read_yaml(paths.PARAMS)
        main(parse_params(before), *sys.argv[1:])
        _refuse_edits(before, read_yaml(paths.PARAMS))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        gigabytes = peak / 1e9 * (1 if sys.platform == "darwin" else 1024)
        seconds = time.time() - psutil.Process().create_time()
        print(f"Took {seconds:.0f} s; peak memory {gigabytes:.1f} GB.")


def _refuse_edits(before: Any, after: Any) -> None:
    """DVC reads the params once the stage ends, and would file the old output under new values."""
    if before == after:
        return
    module = sys.modules["__main__"].__spec__
    for stage in read_yaml(paths.PIPELINE)["stages"].values():
        body = stage.get("do", stage)
        if module is None or module.name not in body["cmd"].split():
            continue
        for key in body.get("params", []):
            parts = key.replace("${key}", sys.argv[-1]).split(".") if isinstance(key, str) else []
            if reduce(_child, parts, before) != reduce(_child, parts, after):
                raise UnspanError(
                    f"{'.'.join(parts) or 'A value'} changed in params.yaml while this stage ran, "
                    "so its output is out of date. Run `dvc repro` again."
                )


def _child(block: Any, key: str) -> Any:
    return block.get(key) if isinstance(block, dict) else None
