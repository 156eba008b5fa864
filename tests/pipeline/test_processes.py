"""Several processes give the artifacts of one."""

import json
import sys
from contextlib import chdir
from pathlib import Path

import pytest
import torch

from tests.examples import add_plugins
from tests.pipeline.in_process import run_stage
from tests.pipeline.project import Project
from unspan.commands.check_gpu import SMALL, scratch_project
from unspan.commands.differences import difference
from unspan.commands.random_models import shaped
from unspan.core.artifacts import read_examples
from unspan.core.errors import UnspanError
from unspan.core.history import read_history
from unspan.masks.influence.files import write_fit
from unspan.project.launch import launch

SHARED = ["model", "gradients", "factors", "scores", "sample", "facts", "select", "unlearn"]
VARIANTS = {
    # Micro-batches so small that the processes have different numbers of them.
    "copies": ([*SHARED, "evaluate", "audit"], {"UNSPAN_MICRO_BATCH_TOKENS": "50"}),
    "shards": (
        ["model", "gradients", "factors", "unlearn"],
        {"UNSPAN_MEMORY_GB": "0.001", "UNSPAN_SNAPSHOT_SECONDS": "0"},
    ),
}
CHANGES = {
    "data.retain_authors": 3,
    "finetune.epochs": 2,
    "finetune.batch_size": 9,
    "evaluation.other_rows": 3,
    "evaluation.max_new_tokens": 6,
    "baselines.seul": {"method": "seul"},
    "runs.lora": {"selector": "seul", "optimizer": "sophia", "lora": {}},
    "runs.level": {"selector": "unspan", "objective": "level", "epochs": 5, "tolerance": 99.0},
    "runs.unspan": {
        "selector": "facts",
        "objective": "erase",
        "rounds": 1,
        "compute_dtype": "float32",
    },
    "runs.steer": {"selector": "all", "objective": "steer", "layer": 0, "retain": "none"},
    "runs.dpo": {"selector": "all", "objective": "dpo"},
    "runs.rmu": {"selector": "all", "objective": "rmu"},
    "runs.undial": {"selector": "all", "objective": "undial"},
    "audits.runs": {"level": "all"},
    "audits.settings.samples": 2,
}


def start_of(stage):
    starts = {"model": "base", "unlearn": "artifacts/models/target"}
    return stage.root / starts[stage.script] if stage.script in starts else None


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    root = tmp_path_factory.mktemp("alone")
    add_plugins(root, "steer", "dpo")
    stages = scratch_project(root, shaped("small"), SMALL | CHANGES, torch.device("cpu"))
    with chdir(root):
        for stage in stages[:-1]:
            run_stage(stage)
    return Project(root), stages


def test_two_processes_give_the_artifacts_of_one_in_every_stage(alone):
    project, stages = alone
    for name in ("forget", "retain"):
        assert len(read_examples(project.root / f"artifacts/data/{name}.parquet")) % 2
    launcher = (
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=localhost",
    )
    output = project.run(
        *(*launcher, "--nproc-per-node=2", "-m", "tests.pipeline.in_process", json.dumps(VARIANTS)),
        PYTHONPATH=str(Path(__file__).parents[2]),
    )
    assert output.count("recomputed activations, sharded weights") == 8
    assert "part 4 of 4" in output
    errors = {}
    for variant, (scripts, _) in VARIANTS.items():
        for stage in (stage for stage in stages if stage.script in scripts):
            for path in stage.outputs:
                shared = project.root / variant / path.relative_to(project.root)
                errors[shared] = difference(shared, path, start_of(stage))
                if start_of(stage) and path == stage.outputs[0]:
                    steps = [pytest.approx(s, rel=1e-3, abs=1e-4) for s in read_history(path)]
                    assert read_history(shared) == steps
    assert len(errors) == 58
    assert {key: error for key, error in errors.items() if error > 1e-3} == {}


@pytest.mark.slow
def test_a_stage_launches_itself_and_gives_one_message_for_a_mistake(alone, tmp_path):
    project = alone[0].copy(tmp_path / "project")
    command, result = ("python", "-m", "stages", "evaluate"), "artifacts/eval/target"
    output = project.run(*command, "target", UNSPAN_PROCESSES="2")
    assert output.count("Took") == 1
    assert difference(project.root / result, alone[0].root / result) < 1e-4
    (project.root / "artifacts/data/questions.parquet").unlink()
    output = project.run(*command, "target", UNSPAN_PROCESSES="2", fails=True)
    assert output.count("unspan: error") == output.count("does not exist") == 1


def test_a_launcher_gets_the_stage_and_its_status_is_the_stages(monkeypatch, capfd):
    monkeypatch.setenv("UNSPAN_LAUNCHER", """sh -c 'printf "%s|" "$@"; exit 3' sh""")
    assert launch(["unlearn", "my run"]) == 3
    assert capfd.readouterr().out == "-m|stages|unlearn|my run|--launched|"
    monkeypatch.setenv("UNSPAN_LAUNCHER", "no-such-launcher --nodes 2")
    with pytest.raises(UnspanError, match=r"Cannot run UNSPAN_LAUNCHER .*no-such-launcher"):
        launch(["unlearn"])


def test_a_stopped_factors_stage_keeps_the_parts_that_it_finished(
    alone, tmp_path, monkeypatch, capsys
):
    def write_two(*arguments):
        if len(list(Path().glob("artifacts/unfinished/factors/*/factors/*"))) == 2:
            raise KeyboardInterrupt
        write_fit(*arguments)

    (stage,) = (stage for stage in alone[1] if stage.script == "factors")
    monkeypatch.chdir(alone[0].copy(tmp_path / "project").root)
    monkeypatch.setenv("UNSPAN_FACTORS_GB", "0.000001")
    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr("stages.factors.write_fit", write_two)
        run_stage(stage)
    assert "part 3 of 4" in capsys.readouterr().out
    run_stage(stage)
    assert "part 2 of 2" in capsys.readouterr().out
    assert difference(Path("artifacts/factors"), stage.outputs[0]) == 0


def test_the_comparison_sees_a_change_in_each_kind_of_artifact(alone):
    artifacts = alone[0].root / "artifacts"
    first, second = sorted((artifacts / "factors").glob("*down_proj*"))
    for ours, theirs, start in (
        ("runs/lora", "runs/span_npo_kl", artifacts / "models/target"),
        ("gradients/forget", "gradients/retain", None),
        ("eval/target", "models/target", None),
        ("masks/all.parquet", "masks/span.parquet", None),
        (first, second, None),
    ):
        assert difference(artifacts / ours, artifacts / ours, start) == 0
        assert difference(artifacts / ours, artifacts / theirs, start) > 0.1
