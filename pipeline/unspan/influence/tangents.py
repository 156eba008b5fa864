"""Forward-mode rules in place of two of torch's, which do needless work."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.autograd.forward_ad import make_dual, unpack_dual
from torch.nn import functional
from torch.overrides import TorchFunctionMode


class LeanRules(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        rule: Callable[..., Any] = _RULES.get(func, func)
        return rule(*args, **(kwargs or {}))


def _linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """For a weight that does not move, torch would multiply by a matrix of zeros."""
    value, change = unpack_dual(input)
    if change is None or _moves(weight) or _moves(bias):
        return functional.linear(input, weight, bias)
    moved = functional.linear(change, weight)
    dual: Tensor = make_dual(functional.linear(value, weight, bias), moved)
    return dual


def _softmax(input: Tensor, dim: int, dtype: torch.dtype | None = None, **_: Any) -> Tensor:
    """dp = p (dz − p·dz), without taking every exponential a second time."""
    value, change = unpack_dual(input)
    shares: Tensor = value.softmax(dim, dtype)
    if change is None:
        return shares
    weighted = shares * change
    weighted.addcmul_(shares, weighted.sum(dim, keepdim=True), value=-1)
    dual: Tensor = make_dual(shares, weighted)
    return dual


def _moves(tensor: Tensor | None) -> bool:
    return tensor is not None and unpack_dual(tensor).tangent is not None


_RULES: dict[Any, Callable[..., Tensor]] = {
    functional.linear: _linear,
    functional.softmax: _softmax,
}
