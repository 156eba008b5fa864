"""dvc.yaml must list what each stage reads, or a stale artifact would pass for a fresh one."""

import ast
import re
import subprocess
import sys
from functools import reduce
from pathlib import Path

import pytest

from unspan.commands import presets
from unspan.project.params import read_yaml

ROOT = Path(__file__).parents[2]
STAGES = {name: s.get("do", s) for name, s in read_yaml(ROOT / "dvc.yaml")["stages"].items()}
PARAMS = "pipeline/unspan/project/params.py"


def imported(path):
    nodes = ast.walk(ast.parse((ROOT / path).read_text()))
    for node in (n for n in nodes if isinstance(n, ast.ImportFrom) and n.module[:6] == "unspan"):
        for module in (node.module, *(f"{node.module}.{alias.name}" for alias in node.names)):
            if (ROOT / (file := f"pipeline/{module.replace('.', '/')}.py")).exists():
                yield file


def code_of(script):
    """params.py imports every block's settings. Those of other stages can refuse, but not alter."""
    found, waiting = set(), ["stages/__init__.py", script]
    while waiting:
        if (path := waiting.pop()) not in found:
            found.add(path)
            waiting += [] if path == PARAMS else imported(path)
    return found


def script_of(stage):
    return stage["cmd"].split()[2].replace(".", "/") + ".py"


@pytest.mark.parametrize("name", STAGES)
def test_a_stage_lists_the_code_that_it_imports_and_no_other(name):
    code = code_of(script_of(STAGES[name]))
    listed = [dep for dep in STAGES[name]["deps"] if dep.startswith(("pipeline/", "stages/"))]
    assert [path for path in code if not path.startswith(tuple(listed))] == []
    assert [dep for dep in listed if not any(path.startswith(dep) for path in code)] == []


@pytest.mark.parametrize("name", sorted(STAGES.keys() - {"report"}))
def test_a_stage_lists_the_blocks_of_params_that_it_reads(name):
    script = (ROOT / script_of(STAGES[name])).read_text()
    read = set(re.findall(r"\bparams\.(\w+)", script))
    listed = {key.split(".")[0] for key in STAGES[name]["params"]}
    exceptions = {
        "vote": {"weighting"},  # a method, which reads `selectors` and `span`
        "unlearn": {"unlearn"},  # merged into `runs`
    }
    assert read ^ listed == exceptions.get(name, set())


@pytest.mark.parametrize(
    ("modules", "heavy"),
    [
        ("stages.vote, stages.report, stages.prepare, unspan.commands.cli", "torch transformers"),
        (
            "unspan.influence.scores, unspan.spans.sampler, unspan.masks.votes, "
            "unspan.unlearning.run, unspan.evaluation.benchmarks, unspan.metrics.summary, "
            "unspan.fragility.noise, unspan.fragility.scores, unspan.audits.relearning",
            "dvc datasets polars",
        ),
    ],
)
def test_light_code_imports_no_heavy_library(modules, heavy):
    code = f"import sys, {modules}; print([m for m in {heavy.split()} if m in sys.modules])"
    done = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert done.stdout.strip() == "[]", done.stderr


@pytest.mark.parametrize("preset", [*presets.names(), "own/params"])
def test_a_preset_has_every_key_that_dvc_looks_up(preset):
    """DVC knows nothing of our defaults."""
    params = read_yaml(presets.PRESETS / f"{preset}.yaml")
    keys = {key for stage in STAGES.values() for key in stage["params"] if isinstance(key, str)}
    keys |= set(re.findall(r"\$\{(?!item|key)([\w.]+)\}", (ROOT / "dvc.yaml").read_text()))
    for key in keys:
        *blocks, last = key.removesuffix(".${key}").split(".")
        assert last in reduce(dict.get, blocks, params), key
