"""Token scores (Eq. 4): the derivative of each token's loss along v = H⁻¹(ḡ_f − ḡ_r)."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import torch
from torch import Tensor
from torch.autograd import forward_ad
from transformers import PreTrainedModel

from unspan.core.settings import Dtype
from unspan.core.tokens import Tokens
from unspan.influence.ekfac import Factors, Fit
from unspan.influence.gradients import require_finite
from unspan.influence.layers import Group, Layer
from unspan.influence.tangents import LeanRules
from unspan.models.batches import Batch
from unspan.models.forward import autocast, per_token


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
    relative: Tensor = change[batch.site_of].sub_(change[batch.site_of, batch.labels, None])
    return relative.mul_(logits.softmax(-1)[batch.site_of]).sum(-1)
