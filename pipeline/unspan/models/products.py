"""Other kernels than torch's default ones, where those are slow or wrong.

torch multiplies through MKL, which leaves AVX-512 unused on AMD processors. oneDNN uses it. The
choice goes by the processor and never by a timing, so that a rerun gives the same bytes.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

LEAST_SIZE = 2**16  # numbers in the right-hand matrix; a smaller one has little to gain

_PROCESSORS = Path("/proc/cpuinfo")
# Not cuDNN's, which torch prefers on H100 and later. Given a mask in bf16, it has returned NaN
# gradients (pytorch/pytorch#196678) and wrong answers (pytorch/pytorch#193893).
_ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def onednn_is_faster() -> bool:
    wide = torch.backends.cpu.get_cpu_capability() == "AVX512"
    return wide and _PROCESSORS.is_file() and "AuthenticAMD" in _PROCESSORS.read_text()


@contextmanager
def fast_products() -> Iterator[None]:
    """It replaces the kernels below autograd, so both modes of differentiation gain too."""
    with torch.library._scoped_library("aten", "IMPL") as kernels, sdpa_kernel(_ATTENTION):
        if onednn_is_faster():
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
                kernels.impl("mm", _mm, "CPU")
                kernels.impl("addmm", _addmm, "CPU")
        yield


def _mm(left: Tensor, right: Tensor) -> Tensor:
    if _suits(left, right):
        return _linear(left, right, None)
    return torch.mm(left, right, out=left.new_empty(0))  # which has a kernel of its own


def _addmm(bias: Tensor, left: Tensor, right: Tensor, beta: float = 1, alpha: float = 1) -> Tensor:
    is_layer = beta == alpha == 1 and bias.shape == right.shape[1:] and bias.dtype == right.dtype
    if is_layer and _suits(left, right):
        return _linear(left, right, bias.contiguous())
    return torch.addmm(bias, left, right, beta=beta, alpha=alpha, out=left.new_empty(0))


def _suits(left: Tensor, right: Tensor) -> bool:
    """oneDNN is very slow on a right-hand matrix that is a slice of another."""
    return (
        left.dtype == right.dtype == torch.float32
        and left.ndim == right.ndim == 2
        and left.shape[1] == right.shape[0]
        and left.numel() > 0
        and right.numel() >= LEAST_SIZE
        and (right.is_contiguous() or right.T.is_contiguous())
    )


def _linear(left: Tensor, right: Tensor, bias: Tensor | None) -> Tensor:
    product: Tensor = torch.ops.mkldnn._linear_pointwise(left, right.T, bias, "none", [], "")
    return product
