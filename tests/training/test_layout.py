"""Every way to fit training in memory gives the same weights, and the 7B presets fit one GPU."""

import pytest
import torch

from tests.oracles import flat
from tests.tiny import make_model, make_run, preset_params
from tests.training.test_resume import resumed
from unspan.commands.estimates import Machine, estimate
from unspan.commands.random_models import shaped
from unspan.core.tokens import Tokens, uniform_mask
from unspan.models.devices import HEADROOM
from unspan.models.layers import recomputing
from unspan.objectives.unlearn import unlearn
from unspan.training import loop
from unspan.training.layout import Layout

CUDA = torch.device("cuda")


@pytest.mark.parametrize(
    "changes",
    [
        {"retain": "kl"},
        {"optimizer": "sophia"},
        {"lora": {"rank": 2}},
        {"compute_dtype": "bfloat16"},
    ],
)
def test_recomputing_and_offloading_change_no_weight_even_across_a_stop(
    family, forget, retain, changes, monkeypatch, tmp_path
):
    def work(snapshots):
        model = make_model(family)
        run = make_run(selector="all", epochs=2, batch_size=3, lr=1e-2, **changes)
        unlearn(model, forget, uniform_mask(forget, 1), retain, run, 0, snapshots)
        return flat(model.parameters())

    expected = work(None)
    monkeypatch.setenv("UNSPAN_SNAPSHOT_SECONDS", "0")
    monkeypatch.setattr(loop, "choose_layout", lambda *_: Layout(recompute=True, offload=True))
    assert torch.equal(resumed(work, tmp_path / "snapshot", 2)[0], expected)


def test_recomputing_keeps_a_fraction_of_the_activations(family):
    model = make_model(family, num_hidden_layers=8, vocab_size=8)

    def kept(enabled):
        sizes = []
        hooks = torch.autograd.graph.saved_tensors_hooks(lambda t: sizes.append(t.nbytes), id)
        with recomputing(model, enabled), hooks:
            model(torch.zeros((1, 256), dtype=torch.long), use_cache=False)
        return sum(sizes)

    assert kept(True) < kept(False) / 5


@pytest.mark.parametrize(
    ("preset", "shape", "length"),
    [
        ("tofu-llama2-7b", "llama2-7b", 100),
        ("tofu-llama3-8b", "llama3-8b", 100),
        ("tofu-qwen2.5-7b", "qwen2.5-7b", 100),
        ("muse-llama2-7b", "llama2-7b", 2048),
    ],
)
def test_the_sums_of_every_stage_of_a_7b_preset_fit_80_gb(preset, shape, length):
    params, texts = preset_params(preset), [Tokens((0,) * length, 1)] * 400
    budget = HEADROOM * 80 * 2**30
    needs = estimate(params, shaped(shape), texts, texts, Machine(CUDA, budget))
    assert {stage: peak for stage, peak in needs.memory.items() if peak > budget} == {}
    assert needs.offloaded > 50e9
    for team in (3, 4):
        needs = estimate(params, shaped(shape), texts, texts, Machine(CUDA, budget, team))
        assert needs.offloaded == 0
        assert needs.memory["unlearn"] <= budget
