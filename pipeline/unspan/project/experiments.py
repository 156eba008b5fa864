"""DVC experiments. Each runs in a copy, which leaves the project's params and artifacts alone."""

import json
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from unspan.core.errors import UnspanError
from unspan.core.examples import Metrics
from unspan.project import paths
from unspan.project.git_dvc import DVC, dvc, git
from unspan.project.params import Params, parse_params, read_yaml

Blocks = Mapping[str, Any]  # all of params.yaml


@dataclass(frozen=True)
class Experiment:
    commit: str

    @property
    def results(self) -> dict[str, Metrics]:
        text = git(Path(), "show", f"{self.commit}:./{paths.METRICS.as_posix()}")
        found: dict[str, Metrics] = json.loads(text)
        return found

    def fetch(self, artifact: Path, destination: Path) -> None:
        prefix = git(Path(), "rev-parse", "--show-prefix").strip()
        root = git(Path(), "rev-parse", "--show-toplevel").strip()
        source = prefix + artifact.as_posix()
        dvc(Path(), "get", root, source, "--rev", self.commit, "--out", str(destination))


@dataclass(frozen=True)
class Series:
    """The experiments of one command. Their names end in the time when it started."""

    command: str
    started: str = field(default_factory=lambda: datetime.now().strftime("%y%m%d-%H%M%S"))

    def run(self, label: str, wanted: Blocks) -> Experiment:
        parse_params(wanted)
        _stage_pointers()
        name, changes = f"{label}-{self.started}", overrides(read_yaml(paths.PARAMS), wanted)
        options = [word for change in changes for word in ("--set-param", change)]
        subprocess.run([*DVC, "exp", "run", "--temp", "--name", name, *options], check=False)
        commit = git(Path(), "for-each-ref", "--format=%(objectname)", f"refs/exps/*/*/{name}")
        if not commit.strip():
            raise UnspanError(
                f"The experiment {label} failed; its error is above. If it lacks a file, `dvc add` "
                f"that file or name it by its absolute path. Then run `unspan {self.command}` "
                "again: finished stages come from the cache."
            )
        return Experiment(commit.strip())


def chosen_runs(params: Params, names: Sequence[str]) -> list[str]:
    """Each of those names once, or without any, all runs."""
    if not params.runs or any(name not in params.runs for name in names):
        unknown = next((f"no run {n!r}" for n in names if n not in params.runs), "no run")
        raise UnspanError(f"params.yaml has {unknown}. Name runs from its block `runs`.")
    return list(dict.fromkeys(names or params.runs))


def with_runs(blocks: Blocks, runs: Mapping[str, Blocks]) -> dict[str, Any]:
    """Params that have only these runs, and nothing that names another."""

    def among(names: Any) -> Any:
        kept = [name for name in names if name in runs]
        return {name: names[name] for name in kept} if isinstance(names, dict) else kept

    found = {**blocks, "runs": dict(runs)}
    for block, key in (("general", "runs"), ("audits", "runs"), ("report", "answers")):
        if key in blocks.get(block, {}):
            found[block] = {**blocks[block], key: among(blocks[block][key])}
    return found


def overrides(before: Blocks, after: Blocks, path: str = "") -> Iterator[str]:
    """The values of `dvc exp run -S` that turn one into the other."""
    yield from (f"~{path}{key}" for key in before if key not in after)
    for key, value in after.items():
        if isinstance(value, dict) and isinstance(before.get(key), dict):
            yield from overrides(before[key], value, f"{path}{key}.")
        elif key not in before or before[key] != value:
            yield f"++{path}{key}={_written(value)}"


def _written(value: Any) -> str:
    """In Hydra's grammar, where a key has no quotes and a text has few escapes."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{_written(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_written, value)) + "]"
    if isinstance(value, str):
        return "'" + value.replace("'", r"\'") + "'"
    return json.dumps(value)


def _stage_pointers() -> None:
    """An experiment's copy lacks what Git does not know of, and so the data behind such files."""
    untracked = git(Path(), "ls-files", "-z", "--others", "--exclude-standard", "*.dvc", "dvc.lock")
    if files := untracked.split("\0")[:-1]:
        git(Path(), "add", "--", *files)
        print(f"Staged in Git, for the experiments to see: {', '.join(files)}.", flush=True)
