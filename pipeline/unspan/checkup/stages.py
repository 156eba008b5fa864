"""The stages of a project's dvc.yaml, run one by one without DVC."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any

from unspan.core.errors import UnspanError
from unspan.project import paths
from unspan.project.params import read_yaml


@dataclass(frozen=True)
class Usage:
    seconds: float
    host: float  # peak GB
    gpu: float | None


@dataclass(frozen=True)
class Stage:
    root: Path
    script: str
    arguments: list[str]
    outputs: list[Path]

    def __str__(self) -> str:
        return "@".join([self.script, *self.arguments])

    def run(self, **variables: str) -> Usage:
        command = [sys.executable, "-m", f"stages.{self.script}", *self.arguments]
        started = time.monotonic()
        done = subprocess.run(
            command, cwd=self.root, env=os.environ | variables, capture_output=True, text=True
        )
        if done.returncode:
            raise UnspanError(f"The stage {self} failed:\n{done.stderr[-3000:]}")
        host, gpu = re.findall(r"peak memory (\S+) GB(?:, and (\S+) GB)?", done.stdout)[-1]
        return Usage(time.monotonic() - started, float(host), float(gpu) if gpu else None)


def list_stages(root: Path) -> Iterator[Stage]:
    """In an order in which they can run."""
    params = read_yaml(root / paths.PARAMS)
    for entry in read_yaml(root / paths.PIPELINE)["stages"].values():
        body, keys = entry.get("do", entry), [""]
        if "foreach" in entry:
            keys = reduce(_block, entry["foreach"].strip("${}").split("."), params)
        for key in keys:
            command, *outputs = (re.sub(r"\$\{\w+\}", key, t) for t in (body["cmd"], *body["outs"]))
            module, *arguments = command.split()[2:]
            yield Stage(
                root, module.removeprefix("stages."), arguments, [root / o for o in outputs]
            )


def _block(parent: dict[str, Any], key: str) -> Any:
    return parent.get(key, {})
