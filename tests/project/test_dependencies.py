"""dvc.yaml must list what each stage reads, or a stale artifact would pass for a fresh one."""

import ast
import importlib
import re
import shutil
import subprocess
import sys
from contextlib import chdir, contextmanager
from functools import reduce
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import unspan
from tests.data.forms import lines
from tests.examples import add_plugins
from tests.pipeline.test_presets import shrink
from tests.tiny import DATASET
from unspan.project import paths, presets
from unspan.project.edits import Draft
from unspan.project.params import load_params, read_yaml
from unspan.project.plan import code_of, is_needed, write_placeholders
from unspan.project.plugins import load_plugins
from unspan.project.stages import list_stages

ROOT = Path(__file__).parents[2]
PACKAGE = Path(unspan.__file__).parent
STAGES = {name: s.get("do", s) for name, s in read_yaml(ROOT / "dvc.yaml")["stages"].items()}
# Each imports only from those before it.
LAYERS = """
    core data english models corpus facts training masks recipe objectives
    benchmarks verdict project report erasure commands
"""
EVERY_STAGE = {
    "baselines.seul": {"method": "seul"},
    "baselines.capitals": {"method": "capitals"},
    "scorers.loss": {"method": "loss"},
    "selectors.loss": {"scorer": "loss"},
    "span_files": {"mine": {"file": "spans.jsonl"}},
    "labels": {"facts": {"file": "spans.jsonl"}},
    "report.masks": ["seul", "loss"],
    "runs.npo": {"selector": "mine", "objective": "steer", "layer": 0, "retain": "kl"},
    "runs.token_npo": None,
    "audits.runs": {"unspan": "all"},
    "audits.models": {"target": "prompts"},
    "audits.settings.samples": 1,
}
OWN_FILES = {
    "data": {"source": "files", "folder": "data/input"}
    | {name: {"file": f"{name}.jsonl"} for name in ("forget", "retain")},
    "span_files": EVERY_STAGE["span_files"],
    "evaluation.neighbours": 8,
    **dict.fromkeys(["runs.npo", "runs.token_npo", "runs.span_npo", "models.retrain"]),
}


@contextmanager
def tracing(root):
    """The functions of the project's code that run inside, as (module, qualified name)."""
    codes, found = set(), set()
    sys.setprofile(lambda frame, event, _: event == "call" and codes.add(frame.f_code))
    try:
        yield found
    finally:
        sys.setprofile(None)
    for code in codes:
        # Importing a module runs its body and those of its classes, which have no locals.
        for home in (PACKAGE.parent, root / "pipeline") if code.co_flags & 1 else ():
            file = Path(code.co_filename)
            if file.is_relative_to(home) and file.suffix == ".py" and code.co_name[0] != "<":
                found.add(
                    (".".join(file.relative_to(home).with_suffix("").parts), code.co_qualname)
                )


@pytest.fixture(scope="module", params=["tofu-small", "muse-small", presets.OWN_FILES])
def isolated(request, tmp_path_factory):
    """Each stage run in a folder that holds only its declared inputs, and what it called."""
    home = tmp_path_factory.mktemp("isolated")
    (root := home / "project").mkdir()
    own_files, called, written = request.param == presets.OWN_FILES, {}, {}
    project = shrink("quick" if own_files else request.param, root)
    add_plugins(root, "steer", "simple_masks")
    lines(root / "spans.jsonl", [{"example_id": "forget-0001", "start": 0, "end": 3}])
    (root / "data/input").mkdir(parents=True, exist_ok=True)
    for name, rows in (("forget", DATASET.forget), ("retain", DATASET.retain)):
        lines(root / f"data/input/{name}.jsonl", [{"q": r.prompt, "a": r.text} for r in rows])
    changes = {"tofu-small": EVERY_STAGE, "muse-small": {"runs.span_so_npo_kl": None}}
    project.set(changes.get(request.param, OWN_FILES))
    with pytest.MonkeyPatch.context() as patched:
        patched.setattr("unspan.objectives.unseen_text.SAMPLES", 4)
        for stage in list_stages(root):
            (alone := home / "alone").mkdir()
            for path in (root / "params.yaml", root / "dvc.yaml", *stage.inputs):
                copy(path, alone / path.relative_to(root))
            # `scores` reads the direction, for which the record in its folder `ready` stands.
            for record in alone.glob("artifacts/ready/influence/*/direction.json"):
                direction = f"artifacts/direction/{record.parent.name}.safetensors"
                copy(root / direction, alone / direction)
            (own,) = (other for other in list_stages(alone) if str(other) == str(stage))
            params, before = load_params(root), set(alone.rglob("*"))
            main = importlib.import_module(f"stages.{stage.script}").main
            with chdir(alone):
                if is_needed(stage, params):
                    arguments = params, *stage.arguments
                    with tracing(root) as functions:
                        main(*arguments)
                    called[str(stage)] = functions
                else:
                    write_placeholders(own)
            new = {path for path in set(alone.rglob("*")) - before if path.is_file()}
            written[str(stage)] = {
                path.relative_to(alone)
                for path in new
                if path.suffix != ".lock" and not any(map(path.is_relative_to, own.outputs))
                if path.parent != alone / paths.LINKS
            }
            for path in own.outputs:
                copy(path, root / path.relative_to(alone))
            shutil.rmtree(alone)
    yield root, called, written
    load_plugins(home)


def copy(source, destination):
    destination.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.copytree(source, destination, dirs_exist_ok=True)
    else:
        shutil.copy(source, destination)


def test_a_stage_needs_only_the_artifacts_that_it_lists_and_writes_no_others(isolated):
    _, _, written = isolated
    assert {stage: paths for stage, paths in written.items() if paths} == {}
    assert {"report", "factors", "unlearn@unspan"} < written.keys()


def test_the_matrix_products_are_in_the_hash_of_the_stages_that_run_a_model(isolated):
    root, called, _ = isolated
    params = load_params(root)
    hashed = {
        str(stage)
        for stage in list_stages(root)
        if stage.plan and ("unspan.models.products", "_linear") in code_of(stage, params).nodes
    }
    loading = {name for name in called if ("unspan.models.sources", "load_weights") in called[name]}
    assert {"evaluate@target", "unlearn@unspan"} <= loading <= hashed
    assert not {"prepare", "vote@span", "report"} & hashed


def test_every_function_that_a_stage_calls_is_in_its_hash(isolated):
    root, called, _ = isolated
    params, lacking = load_params(root), {}
    for stage in (stage for stage in list_stages(root) if stage.plan and str(stage) in called):
        hashed = code_of(stage, params).nodes
        assert called[str(stage)]
        for module, name in called[str(stage)]:
            first, *rest = name.split(".")
            # A settings class counts member by member, and any other as a whole.
            whole = any(isinstance(n, ast.stmt) for n in hashed.get((module, first), ()))
            if not (whole or (module, ".".join([first, *rest[:1]])) in hashed):
                lacking.setdefault(str(stage), []).append(f"{module}:{name}")
    assert lacking == {}


@pytest.mark.parametrize("name", sorted(STAGES.keys() - {"plan", "report"}))
def test_a_stage_lists_the_blocks_of_params_that_it_reads(name):
    script = (ROOT / f"stages/{STAGES[name]['cmd'].split()[3]}.py").read_text()
    read = set(re.findall(r"\bparams\.(\w+)", script)) - {"weighting"}  # of `selectors` and `span`
    assert read == {key.split(".")[0] for key in STAGES[name]["params"]}


def test_no_stage_that_trains_can_read_the_verdicts_questions():
    readers = {
        name
        for name, stage in STAGES.items()
        if any(map(paths.PROBES.is_relative_to, stage.get("deps", ())))
    }
    assert readers == {"judge", "report"}


def test_packages_import_only_downwards_and_modules_in_no_cycle():
    imports = {}
    for file in PACKAGE.glob("*/**/*.py"):
        module = ".".join(file.relative_to(PACKAGE).with_suffix("").parts)
        nodes = (n for n in ast.walk(ast.parse(file.read_text())) if isinstance(n, ast.ImportFrom))
        named = (f"{node.module}.{alias.name}" for node in nodes for alias in node.names)
        names = [name.removeprefix("unspan.") for name in named if name.startswith("unspan.")]
        imports[module] = {*names, *(name.rpartition(".")[0] for name in names)}
    rank = {name: place for place, name in enumerate(LAYERS.split())}
    assert {module.split(".")[0] for module in imports} == rank.keys()
    for module, used in imports.items():
        assert all(rank[name.split(".")[0]] <= rank[module.split(".")[0]] for name in used), module
    TopologicalSorter(imports).prepare()


@pytest.mark.parametrize(
    ("modules", "heavy"),
    [
        (
            "stages.plan, stages.vote, stages.report, stages.prepare, unspan.project.runner, "
            "unspan.plugin, unspan.commands.cli",
            "torch transformers scipy",
        ),
        ("unspan.masks.samplers, unspan.objectives.unlearn, unspan.training.loop", "dvc datasets"),
    ],
)
def test_light_code_imports_no_heavy_library(modules, heavy):
    code = f"import sys, {modules}; print([m for m in {heavy.split()} if m in sys.modules])"
    done = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert done.stdout.strip() == "[]", done.stderr


@pytest.mark.parametrize("preset", [*presets.names(), presets.OWN_FILES])
def test_a_preset_has_every_key_that_dvc_looks_up(preset):
    """DVC knows nothing of our defaults."""
    params = Draft(presets.preset_text(preset)).blocks
    keys = {key for stage in STAGES.values() for key in stage["params"] if isinstance(key, str)}
    keys |= set(re.findall(r"\$\{(?!item|key)([\w.]+)\}", (ROOT / "dvc.yaml").read_text()))
    for key in keys:
        *blocks, last = key.partition(".${key}")[0].split(".")
        assert last in reduce(dict.get, blocks, params), key
