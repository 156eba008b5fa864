"""A full disk or too little memory ends in a remedy, and in no half-written file."""

import resource
from contextlib import contextmanager

import pytest
import torch

from tests.tiny import DATASET, make_model, make_tokenizer
from unspan.core import memory
from unspan.core.artifacts import write_examples
from unspan.core.errors import exit_on_error
from unspan.core.files import write_text
from unspan.core.tensors import write_tensors
from unspan.models.checkpoints import save_checkpoint

WRITERS = {
    "text": lambda path: write_text(path, "a" * 9000),
    "table": lambda path: write_examples(path, DATASET.forget),
    "tensors": lambda path: write_tensors(path, {"a": torch.ones(9000)}),
    "checkpoint": lambda path: save_checkpoint(
        path, make_model(), make_tokenizer(), "float32", {}, []
    ),
}


@contextmanager
def files_up_to(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("kind", WRITERS)
def test_a_write_that_finds_no_room_leaves_nothing(tmp_path, kind):
    WRITERS[kind](tmp_path / "whole")
    with (
        pytest.raises(SystemExit, match="The disk has no room"),
        exit_on_error(),
        files_up_to(1000),
    ):
        WRITERS[kind](tmp_path / "artifact")
    assert [path.name for path in tmp_path.iterdir()] == ["whole"]


@pytest.mark.parametrize("allocate", [torch.empty, bytearray])
def test_a_failed_allocation_names_the_remedy(allocate):
    with pytest.raises(SystemExit, match=r"too little memory.*MICRO_BATCH"), exit_on_error():
        allocate(2**56)


def test_a_bug_keeps_its_traceback():
    with pytest.raises(RuntimeError), exit_on_error():
        torch.ones(2) @ torch.ones(3)


def test_a_stage_warns_before_the_system_kills_it(monkeypatch, capsys):
    usable = iter([2**60, 1])
    monkeypatch.setattr(memory, "usable_memory", lambda: next(usable))
    memory.warn_when_full()
    assert next(usable, None) is None
    assert "If it is killed, that is why" in capsys.readouterr().err
