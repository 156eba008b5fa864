"""oneDNN's products against torch's own, whatever the processor."""

import pytest
import torch
from torch.nn.functional import linear

from unspan.models import products
from unspan.models.products import fast_products


@pytest.fixture
def calls(monkeypatch):
    """The products that went through oneDNN."""
    seen, real = [], products._linear
    monkeypatch.setattr(products, "onednn_is_faster", lambda: True)
    monkeypatch.setattr(products, "_linear", lambda *given: seen.append(1) or real(*given))
    return seen


def drawn(*shapes):
    generator = torch.Generator().manual_seed(0)
    return [torch.randn(shape, generator=generator) for shape in shapes]


def assert_near(ours, exact):
    torch.testing.assert_close(ours, exact, rtol=1e-4, atol=1e-3, check_dtype=False)


@pytest.mark.parametrize("has_bias", [False, True])
def test_a_layer_and_both_its_derivatives_equal_those_in_float64(calls, has_bias):
    def everything(x, weight, bias, dx, dweight, dy):
        def layer(x, weight):
            return linear(x, weight, bias if has_bias else None)

        y, pull = torch.func.vjp(layer, x, weight)
        return y, *pull(dy), torch.func.jvp(layer, (x, weight), (dx, dweight))[1]

    x, weight = (260, 256), (300, 256)
    inputs = drawn(x, weight, 300, x, weight, (260, 300))
    with fast_products():
        ours = everything(*inputs)
    assert len(calls) >= 5
    assert_near(ours, everything(*(tensor.double() for tensor in inputs)))


@pytest.mark.parametrize(
    "work",
    [
        lambda a, b: a[:0] @ b,
        lambda a, b: a[:1] @ b,
        lambda a, b: a[::2] @ b.T,
        lambda a, b: a.T @ b[:, ::2],
        lambda a, b: a[:1, :1].expand(9, 400) @ b,
        lambda a, b: a @ b[:1].expand(400, 400),
        lambda a, b: a[:3, :3] @ b[:3, :3],
        lambda a, b: torch.addmm(a, a, b),
        lambda a, b: torch.addmm(a[:, 0], a, b),
        lambda a, b: torch.addmm(a[0], a, b, beta=0.5, alpha=2),
    ],
)
def test_any_layout_gives_the_same_product(calls, work):
    a, b = drawn((400, 400), (400, 400))
    with fast_products():
        ours, wide = work(a, b), work(a.double(), b.double())
    assert torch.equal(wide, work(a.double(), b.double()))
    assert_near(ours, wide)


def test_a_rerun_gives_the_same_bytes_and_torch_is_left_as_it_was(calls):
    a, b = drawn((400, 400), (400, 400))
    with fast_products():
        assert torch.equal(a @ b, a @ b)
        with pytest.raises(RuntimeError, match="cannot be multiplied"):
            a[:, :5] @ b
    a @ b
    assert len(calls) == 2


@pytest.mark.parametrize(
    ("vendor", "capability", "chosen"),
    [("AuthenticAMD", "AVX512", True), ("AuthenticAMD", "AVX2", False), ("Intel", "AVX512", False)],
)
def test_the_processor_decides(monkeypatch, tmp_path, vendor, capability, chosen):
    (tmp_path / "cpuinfo").write_text(f"vendor_id\t: {vendor}\n")
    monkeypatch.setattr(products, "_PROCESSORS", tmp_path / "cpuinfo")
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: capability)
    assert products.onednn_is_faster() == chosen
