"""Token scores (Eq. 4): the derivative of each token's loss along v = H⁻¹(ḡ_f − ḡ_r)."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.autograd.forward_ad import make_dual, unpack_dual
from torch.nn import functional
from torch.overrides import TorchFunctionMode
from transformers import PreTrainedModel

from unspan.core.settings import Dtype
from unspan.core.tokens import Tokens
from unspan.masks.influence.ekfac import Factors, Fit
from unspan.models.batches import Batch
from unspan.models.calls import autocast
from unspan.models.forward import per_token, require_finite
from unspan.models.layers import Group, Layer


def solve_direction(
    fits: Iterable[tuple[Group, Fit]], difference: Callable[[Layer], Tensor], damping: float
) -> dict[str, Tensor]:
    """v by parameter name. `difference` gives a layer's ḡ_f − ḡ_r as a matrix."""
    direction: dict[str, Tensor] = {}
    for group, fit in fits:
        for layer in group:
            solved = Factors.of(layer, fit).solve(difference(layer), damping)
            parts = layer.from_matrix(require_finite(solved, f"direction in {layer.name}"))
            direction |= {name: tensor.contiguous() for name, tensor in parts.items()}
    return direction


@torch.no_grad()
def token_scores(
    model: PreTrainedModel,
    direction: Mapping[str, Tensor],
    examples: Sequence[Tokens],
    dtype: Dtype = "float32",
) -> list[list[float]]:
    """All scores from one forward-mode pass, which needs the model to use eager attention."""
    with forward_ad.dual_level(), LeanRules(), autocast(model, dtype):
        duals = {
            name: forward_ad.make_dual(model.get_parameter(name), tangent)
            for name, tangent in direction.items()
        }
        scores = per_token(model, examples, _derivatives, "scores", duals)
    return [require_finite(row, "score of a token").tolist() for row in scores]


def _derivatives(dual_logits: Tensor, batch: Batch) -> Tensor:
    logits, change = forward_ad.unpack_dual(dual_logits)
    # dℓ = Σ_k p_k (dz_k − dz_label). Written so, the label's own term is exactly 0, and a
    # memorised token's small score is not the difference of two large numbers.
    relative: Tensor = change[batch.predictor_of].sub_(
        change[batch.predictor_of, batch.labels, None]
    )
    return relative.mul_(logits.softmax(-1)[batch.predictor_of]).sum(-1)


class LeanRules(TorchFunctionMode):
    """Forward-mode rules in place of two of torch's, which do needless work."""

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
