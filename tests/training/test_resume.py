"""Work that is stopped and taken up again ends as it would have."""

import pytest
import torch

from tests.oracles import flat
from tests.tiny import make_model, make_run
from unspan.core.errors import UnspanError
from unspan.core.tokens import uniform_mask
from unspan.masks.influence.fitting import fit_factors
from unspan.models.layers import find_layers, group_by_input
from unspan.objectives.unlearn import unlearn
from unspan.project.resume import resumable
from unspan.training.loop import finetune
from unspan.training.settings import TrainingSettings
from unspan.training.snapshots import Snapshots


class Stopping(Snapshots):
    """Stops the work after so many saves."""

    def __init__(self, path, after):
        super().__init__(path)
        self.saves, self.after = 0, after

    def save(self, tensors, **fields):
        super().save(tensors, **fields)
        self.saves += 1
        if self.saves == self.after:
            raise KeyboardInterrupt


@pytest.fixture(autouse=True)
def save_always(monkeypatch):
    monkeypatch.setenv("UNSPAN_SNAPSHOT_SECONDS", "0")


def resumed(work, path, after):
    """The result, and how many saves the second try made."""
    with pytest.raises(KeyboardInterrupt):
        work(Stopping(path, after))
    second = Stopping(path, None)
    return work(second), second.saves


@pytest.mark.parametrize(
    "changes", [None, {"retain": "kl"}, {"optimizer": "sophia"}, {"lora": {"rank": 2}}]
)
def test_training_ends_with_the_same_weights_and_history(forget, retain, tmp_path, changes):
    shared = {"epochs": 2, "batch_size": 2, "lr": 1e-2}

    def work(snapshots):
        model = make_model()
        if changes is None:
            history = finetune(model, forget, TrainingSettings(**shared), 0, snapshots)
        else:
            run = make_run(selector="all", **shared, **changes)
            history = unlearn(model, forget, uniform_mask(forget, 1), retain, run, 0, snapshots)
        return flat(model.parameters()).tolist(), history

    assert resumed(work, tmp_path / "snapshot", 4) == (work(None), 2)


def test_factors_are_the_same_wherever_fitting_stops(retain, tmp_path, micro_batch):
    micro_batch(100)
    model = make_model()
    groups = group_by_input(model, find_layers(model, "mlp"))

    def work(snapshots):
        fits = fit_factors(model, groups, retain, 0, snapshots=snapshots)
        return flat(fit[name] for _, fit in fits for name in sorted(fit))

    whole = Stopping(tmp_path / "whole", None)
    expected = work(whole)
    assert whole.saves >= len(groups) + 4
    for after in range(1, whole.saves + 1):
        result, saves = resumed(work, tmp_path / str(after), after)
        assert torch.equal(result, expected)
        assert saves == whole.saves - after


def test_a_snapshot_holds_only_for_the_same_inputs_and_settings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = tmp_path / "input"

    def found_and_stopped(text, setting):
        source.write_text(text)
        with pytest.raises(KeyboardInterrupt), resumable("stage", [source], setting) as snapshots:
            found = snapshots.load()[1]
            snapshots.save({"a": torch.ones(1)}, step=1)
            raise KeyboardInterrupt
        return bool(found)

    tries = [("a", 1), ("a", 1), ("b", 1), ("b", 2), ("b", 2)]
    assert [found_and_stopped(*try_) for try_ in tries] == [False, True, False, False, True]
    with resumable("stage", [source], 2) as snapshots:
        snapshots.path.write_text("cut short")
        assert snapshots.load() == ({}, {})
        with pytest.raises(UnspanError, match="still running"), resumable("stage", [], 2):
            pass
    assert not list(tmp_path.rglob("*.safetensors"))
