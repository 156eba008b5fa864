"""Mean gradients (Eq. 3)."""

from collections.abc import Sequence

import torch
from torch import Tensor
from transformers import PreTrainedModel

from unspan.core.errors import UnspanError
from unspan.core.progress import progress
from unspan.core.tokens import Tokens
from unspan.influence.layers import Layer
from unspan.models.batches import pack
from unspan.models.forward import token_losses


def mean_gradient(
    model: PreTrainedModel, layers: Sequence[Layer], examples: Sequence[Tokens]
) -> dict[str, Tensor]:
    """The mean over examples of the gradient of an example's summed loss, by parameter name."""
    parameters = {name: p for layer in layers for name, p in layer.parameters().items()}
    model.requires_grad_(False)
    for parameter in parameters.values():
        parameter.requires_grad_(True).grad = torch.zeros_like(parameter)
    with progress("gradients", len(examples)) as bar:
        for batch in pack(examples, model.device):
            torch.autograd.backward(token_losses(model, batch).sum() / len(examples))
            bar.update(len(batch))
    gradient = {name: p.grad for name, p in parameters.items() if p.grad is not None}
    model.zero_grad()
    for name, tensor in gradient.items():
        require_finite(tensor, f"gradient of {name}")
    return gradient


def require_finite(tensor: Tensor, what: str) -> Tensor:
    if not tensor.isfinite().all():
        raise UnspanError(
            f"The {what} is not finite. Check that the target model's weights are whole; "
            "if they were trained here, lower finetune.lr."
        )
    return tensor
