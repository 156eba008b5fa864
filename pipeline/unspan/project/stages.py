"""The stages that a project's dvc.yaml declares, with params.yaml filled in as DVC does it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any

from unspan.project import paths
from unspan.project.params import read_yaml

COMMAND = "python -m stages "


@dataclass(frozen=True)
class Stage:
    root: Path
    script: str  # in stages/
    key: str  # its entry in params.yaml, if it runs once for each
    inputs: list[Path]
    params: list[str]  # dotted keys. The key "" is the whole file
    outputs: list[Path]

    def __str__(self) -> str:
        return "@".join([self.script, *self.arguments])

    @property
    def arguments(self) -> list[str]:
        return [self.key] if self.key else []

    @property
    def plan(self) -> Path | None:
        """Its entry in the plan."""
        return next((p for p in self.inputs if p.is_relative_to(self.root / paths.PLAN)), None)


def list_stages(root: Path, unused: bool = False) -> Iterator[Stage]:
    """In an order in which they can run. A user's stages with other commands are left out.

    With `unused`, a stage that has no entries to run for comes once, without a key.
    """
    params = read_yaml(root / paths.PARAMS)
    for entry in read_yaml(root / paths.PIPELINE)["stages"].values():
        body, items = entry.get("do", entry), {"": None}
        if not str(body["cmd"]).startswith(COMMAND):
            continue
        if "foreach" in entry:
            block = look_up(params, entry["foreach"].strip("${}")) or {}
            found = block if isinstance(block, dict) else {name: name for name in block}
            items = found or (items if unused else {})
        for key, item in items.items():
            yield _stage(root, body, key, params | {"key": key, "item": item})


def look_up(params: Any, dotted: str) -> Any:
    """None for a key that is not there."""

    def child(block: Any, key: str) -> Any:
        return block.get(key) if isinstance(block, dict) else None

    return reduce(child, dotted.split(".") if dotted else [], params)


def _stage(root: Path, body: dict[str, Any], key: str, values: dict[str, Any]) -> Stage:
    def listed(*sections: str) -> list[str]:
        """An entry with options is a mapping from its name to them."""
        entries = (entry for section in sections for entry in body.get(section, []))
        names = (entry if isinstance(entry, str) else next(iter(entry)) for entry in entries)
        return [re.sub(r"\$\{(.*?)\}", lambda m: str(look_up(values, m[1])), n) for n in names]

    return Stage(
        root=root,
        script=body["cmd"].removeprefix(COMMAND).split()[0],
        key=key,
        inputs=[root / name for name in listed("deps")],
        params=["" if name == str(paths.PARAMS) else name for name in listed("params")],
        outputs=[root / name for name in listed("outs", "metrics", "plots")],
    )
