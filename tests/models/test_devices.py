"""What can be checked of the GPU path without a GPU."""

import sys
from contextlib import nullcontext

import numpy as np
import pytest
import torch
from torch.fx.experimental import _config
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from tests.models.test_reads import WORK, unlearning
from tests.tiny import make_model
from unspan.commands.check_attention import check_attention
from unspan.core.errors import UnspanError
from unspan.masks.fragility import perturbed
from unspan.masks.influence.scores import token_scores
from unspan.models import generation
from unspan.models.batches import PACKED, PLAIN
from unspan.models.calls import read_prefix
from unspan.models.devices import device
from unspan.models.forward import label_losses, per_token, token_losses
from unspan.models.kernels import unfused
from unspan.models.packing import micro_batches
from unspan.models.products import fast_products
from unspan.recipe.covariance import fit_whiteners
from unspan.recipe.passes import Goal, slopes
from unspan.recipe.whitening import Stepper, edited_layers

aten = torch.ops.aten


class AsOnAGpu(TorchDispatchMode):
    """The meta device stands in for a GPU, and whatever is read from it is 1."""

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, function.overloadpacket
        tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
        if not any(x.is_meta for x in tensors):
            return function(*args, **kwargs)
        if name in (aten._local_scalar_dense, aten.equal, aten.allclose):
            return 1
        if name is aten._to_copy and kwargs.get("device") == torch.device("cpu"):
            return torch.ones(args[0].shape, dtype=kwargs.get("dtype") or args[0].dtype)
        if name is aten.copy_:
            return args[0]
        # A GPU takes single numbers and indices from the host.
        if name in (aten.index, aten.index_put, aten.index_put_):
            tensors = [args[0], *args[2:3]]
        if any(not x.is_meta and x.ndim for x in tensors):
            raise RuntimeError(f"{function} got tensors of the host and of the device")
        return function(*args, **kwargs)


def scores(model, texts):
    with unfused(model):
        token_scores(model, perturbed(model, 0.1, 0, 0), texts)


def recipe(model, texts):
    """One goal in each step, since a mask here selects every item."""
    layers, ones = edited_layers(model.requires_grad_(False)), np.ones(len(texts[0].ids) - 1)
    whiteners, _ = fit_whiteners(model, layers, texts[:1], label_losses, [ones])
    misses, found = slopes(model, layers, [Goal(texts[0].ids, ones, np.inf * ones, ones > 0)])
    Stepper(layers, [layer.matrix for layer in layers], whiteners).step(found, misses)


def after_a_prefix(model, texts):
    token_losses(model, next(micro_batches(model, texts)), read_prefix(model, [3, 4]))


ON_DEVICE = WORK | {
    "scores": scores,
    "recipe": recipe,
    "prefix": after_a_prefix,
    "kl": unlearning(retain="kl"),
    "samples": lambda model, _: generation.sample(model, [[3], [3, 4]], [np.ones(3) / 2] * 2, ()),
}


@pytest.fixture
def model(monkeypatch):
    monkeypatch.setattr(torch, "autocast", NoAutocast)
    monkeypatch.setattr(sys.modules["torch.optim.adam"], "_device_dtype_check_for_fused", id)
    with _config.patch(meta_nonzero_assume_all_nonzero=True):
        yield make_model().to("meta")


class NoAutocast(torch.autocast):
    """The meta device has none."""

    def __init__(self, *_, **__):
        super().__init__("cpu", enabled=False)


@pytest.mark.parametrize("name", ON_DEVICE)
def test_no_work_mixes_the_hosts_tensors_with_the_devices(name, model, retain):
    with AsOnAGpu():
        ON_DEVICE[name](model, retain[:3])
    assert all(weight.is_meta for weight in model.parameters())


@pytest.mark.parametrize("packing", [PACKED, PLAIN])
def test_the_check_finds_a_tensor_that_was_left_on_the_host(model, retain, monkeypatch, packing):
    monkeypatch.setattr("unspan.models.packing.packing_of", lambda _: packing)

    def measure(logits, batch, on):
        return logits[batch.predictor_of] * torch.ones(logits.shape[1], device=on)

    with AsOnAGpu():
        assert per_token(model, retain, lambda *given: measure(*given, "meta"), "")
        with pytest.raises(RuntimeError, match="of the host and of the device"):
            per_token(model, retain, lambda *given: measure(*given, "cpu"), "")


def test_each_process_gets_its_own_gpu(monkeypatch):
    monkeypatch.delenv("UNSPAN_DEVICE")
    for name, value in {"is_available": True, "device_count": 4, "current_device": 2}.items():
        monkeypatch.setattr(torch.cuda, name, lambda value=value: value)
    assert device() == torch.device("cuda:2")


def test_attention_keeps_off_cudnn():
    with fast_products():
        assert not torch.backends.cuda.cudnn_sdp_enabled()
        assert torch.backends.cuda.flash_sdp_enabled()
    assert torch.backends.cuda.cudnn_sdp_enabled()


@pytest.mark.parametrize("fault", [None, "gradient", "decoding"])
def test_check_gpu_finds_a_kernel_that_fails_at_one_length(monkeypatch, fault):
    sound = torch.nn.functional.scaled_dot_product_attention

    def kernel(query, key, *rest, **named):
        if fault == "gradient" and query.shape[2] == 64 and query.requires_grad:
            query.register_hook(lambda gradient: gradient * torch.nan)
        is_wrong = fault == "decoding" and key.shape[2] == 60
        return sound(query, key, *rest, **named) * (not is_wrong)

    monkeypatch.setattr(torch.nn.functional, "scaled_dot_product_attention", kernel)
    refusal = pytest.raises(UnspanError, match=r"results for llama3\.2-1b at 64 tokens in float32")
    with refusal if fault else nullcontext():
        check_attention(torch.device("cpu"), 16, [33, 64])
