"""Loading the files in pipeline/plugins, whose classes register themselves as they are defined."""

import importlib
import sys
import traceback
from pathlib import Path
from types import ModuleType

from unspan.benchmarks.base import Benchmark
from unspan.core.errors import UnspanError, first_line
from unspan.core.methods import Method
from unspan.masks.base import Mask, Scorer
from unspan.objectives.base import Objective
from unspan.project import paths

PACKAGE = "plugins"
INTERFACES: tuple[type[Method], ...] = (Objective, Mask, Scorer, Benchmark)


def load_plugins(root: Path) -> None:
    """In place of any that were loaded before. A file whose name starts with _ is a helper."""
    _unload()
    folder = (root / paths.PLUGINS).resolve()
    sys.modules[PACKAGE] = package = ModuleType(PACKAGE)
    package.__path__ = [str(folder)]
    importlib.invalidate_caches()
    for file in sorted([*folder.glob("[!._]*.py"), *folder.glob("[!._]*/__init__.py")]):
        place = file.relative_to(folder)
        try:
            importlib.import_module(f"{PACKAGE}.{Path(place.parts[0]).stem}")
        except Exception as error:
            raise UnspanError(_explain(error, file, place)) from error
    for kind in (kind for interface in INTERFACES for kind in interface.registered.values()):
        if lacking := kind.undefined_parts():
            raise UnspanError(
                f"{kind.__name__} in {kind.registered_by} lacks {', '.join(lacking)}. "
                "docs/extending.md says what it must define."
            )


def is_plugin(module: str) -> bool:
    return module.partition(".")[0] == PACKAGE


def _unload() -> None:
    for name in list(filter(is_plugin, sys.modules)):
        del sys.modules[name]
    for interface in INTERFACES:
        for name, kind in list(interface.registered.items()):
            if is_plugin(kind.registered_by):
                del interface.registered[name]


def _explain(error: Exception, file: Path, place: Path) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    line = "".join([f", line {f.lineno}" for f in frames if f.filename == str(file)][-1:])
    kind = "" if isinstance(error, UnspanError) else f"{type(error).__name__}: "
    return (
        f"{paths.PLUGINS / place}{line} does not load ({kind}{first_line(error)}). "
        "Mend it, or move it out of that folder."
    )
