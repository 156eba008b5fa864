"""Stages run without a new process for each, which spares their imports."""

import importlib
import json
import os
import sys
from pathlib import Path

from unspan.core import processes
from unspan.project.launch import launched
from unspan.project.params import load_params
from unspan.project.plan import is_needed, write_placeholders
from unspan.project.stages import list_stages


def run_stage(stage):
    params = load_params()
    if is_needed(stage, params):
        importlib.import_module(f"stages.{stage.script}").main(params, *stage.arguments)
    else:
        write_placeholders(stage)


def rerun_shared_stages(variants):
    """From the project's own inputs each time. Outputs go to VARIANT/artifacts/."""
    for variant, (scripts, variables) in variants.items():
        os.environ |= variables
        needed = (stage for stage in list_stages(Path()) if is_needed(stage, load_params()))
        for stage in [stage for stage in needed if stage.script in scripts]:
            if processes.is_first():
                kept = [path.rename(path.with_name(f"kept-{path.name}")) for path in stage.outputs]
            processes.gather(None)
            run_stage(stage)
            processes.gather(None)
            if processes.is_first():
                for path, original in zip(stage.outputs, kept, strict=True):
                    os.renames(path, variant / path)
                    original.rename(path)
            processes.gather(None)


if __name__ == "__main__":
    with launched():
        rerun_shared_stages(json.loads(sys.argv[1]))
