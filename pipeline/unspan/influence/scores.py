"""Token scores (Eq. 4): the derivative of each token's loss along v = H⁻¹(ḡ_f − ḡ_r)."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import torch
from torch import Tensor
from torch.autograd import forward_ad
from transformers import PreTrainedModel

from unspan.core.progress import progress
from unspan.core.tokens import Tokens
from unspan.influence.ekfac import Factors
from unspan.influence.gradients import require_finite
from unspan.influence.layers import Layer
from unspan.models.batches import pack
from unspan.models.forward import site_logits


def solve_direction(
    factors: Iterable[tuple[Layer, Factors]], difference: Callable[[Layer], Tensor], damping: float
) -> dict[str, Tensor]:
    """v by parameter name. `difference` gives a layer's ḡ_f − ḡ_r as a matrix."""
    direction: dict[str, Tensor] = {}
    for layer, fitted in factors:
        solved = fitted.solve(difference(layer), damping)
        direction |= layer.from_matrix(require_finite(solved, f"direction in {layer.name}"))
    return {name: tensor.contiguous() for name, tensor in direction.items()}


@torch.no_grad()
def token_scores(
    model: PreTrainedModel, direction: Mapping[str, Tensor], examples: Sequence[Tokens]
) -> list[list[float]]:
    """All scores from one forward-mode pass, which needs the model to use eager attention."""
    scores: list[list[float]] = []
    with forward_ad.dual_level(), progress("scores", len(examples)) as bar:
        duals = {
            name: forward_ad.make_dual(model.get_parameter(name), tangent)
            for name, tangent in direction.items()
        }
        for batch in pack(examples, model.device):
            dual = site_logits(model, batch, duals)[batch.site_of]
            logits, change = forward_ad.unpack_dual(dual)
            # dℓ = Σ_k p_k (dz_k − dz_label). Written so, the label's own term is exactly 0, and a
            # memorised token's small score is not the difference of two large numbers.
            relative = change - change.gather(1, batch.labels[:, None])
            derivatives = require_finite(
                (logits.softmax(-1) * relative).sum(-1), "score of a token"
            )
            scores += [part.tolist() for part in derivatives.split(batch.target_counts)]
            bar.update(len(batch))
    return scores
