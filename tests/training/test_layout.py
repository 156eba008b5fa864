"""Every way to fit training in memory gives the same weights, and the 7B presets fit one GPU."""

import weakref

import numpy as np
import pytest
import torch
from torch._subclasses import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from transformers import AutoModelForCausalLM

from tests.oracles import flat
from tests.tiny import make_model, make_run, preset_params
from tests.training.test_resume import resumed
from unspan.commands.estimates import Machine, estimate
from unspan.commands.random_models import shaped
from unspan.core.tokens import Tokens, uniform_mask
from unspan.models.batches import PACKED
from unspan.models.devices import HEADROOM
from unspan.models.footprint import LIBRARIES, Footprint
from unspan.models.layers import recomputing
from unspan.objectives.unlearn import unlearn
from unspan.training import loop
from unspan.training.layout import Layout, choose_layout, training_peak
from unspan.training.replicas import Replica
from unspan.training.terms import nll_term
from unspan.training.weights import trainable

CUDA = torch.device("cuda")
BUDGET = HEADROOM * 80 * 2**30
LARGE = [
    ("tofu-llama2-7b", "llama2-7b", 100),
    ("tofu-llama3-8b", "llama3-8b", 100),
    ("tofu-qwen2.5-7b", "qwen2.5-7b", 100),
    ("muse-llama2-7b", "llama2-7b", 2048),
]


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


@pytest.mark.parametrize(("preset", "shape", "length"), LARGE)
def test_every_stage_of_a_7b_preset_is_estimated_to_fit_80_gb(preset, shape, length):
    params, texts = preset_params(preset), [Tokens((0,) * length, 1)] * 400
    needs = estimate(params, shaped(shape), texts, texts, Machine(CUDA, BUDGET))
    assert {stage: peak for stage, peak in needs.memory.items() if peak > BUDGET} == {}
    assert needs.offloaded > 50e9
    for team in (3, 4):
        needs = estimate(params, shaped(shape), texts, texts, Machine(CUDA, BUDGET, team))
        assert needs.offloaded == 0
        assert needs.memory["unlearn"] <= BUDGET


class Allocations(TorchDispatchMode):
    """The most bytes that tensors held at once, counted as they are made and freed."""

    def __init__(self):
        super().__init__()
        self.live, self.peak = {}, 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        for tensor in filter(torch.is_tensor, tree_leaves(result)):
            storage = tensor.untyped_storage()
            if tensor.device.type != "meta" and id(storage) not in self.live:
                self.live[id(storage)] = storage.nbytes()
                weakref.finalize(storage, self.live.pop, id(storage))
                self.peak = max(self.peak, sum(self.live.values()))
        return result


@pytest.mark.slow
@pytest.mark.parametrize(("preset", "shape", "length"), LARGE)
def test_a_real_training_step_of_a_7b_preset_allocates_less_than_80_gb(
    preset, shape, length, micro_batch, monkeypatch
):
    """The loop's own code at full size, on tensors that have shapes but no memory behind them.

    So this does not rest on the formulas that chose the layout. It cannot see what a GPU's kernels
    or its allocator add.
    """
    micro_batch(2048)
    monkeypatch.setattr("unspan.models.packing._probe", lambda _: PACKED)  # which needs values
    run, rng = preset_params(preset).runs["npo"], np.random.default_rng(0)
    count = min(2 * run.batch_size, 6144 // length)  # enough for a second micro-batch
    texts = [Tokens(tuple(rng.integers(9000, size=length).tolist()), 1) for _ in range(count)]
    with FakeTensorMode(allow_non_fake_inputs=True), Allocations() as allocations:
        model = AutoModelForCausalLM.from_config(shaped(shape), dtype=torch.float32).eval()
        size = Footprint.of(model, texts)
        layout = choose_layout(size, run, 1, BUDGET, on_host=False)
        with trainable(model, run, 0), recomputing(model, layout.recompute):
            loop._backward(Replica(model), [nll_term("retain", texts)], run, {})
    moments = 0 if layout.offload else 2 * size.weights
    measured = LIBRARIES + allocations.peak + moments
    assert 2 * size.weights < measured < BUDGET
    assert measured == pytest.approx(training_peak(size, run, layout, 1), rel=0.1)
