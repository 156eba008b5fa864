"""Mean gradients (Eq. 3)."""

from collections.abc import Sequence

import torch
from torch import Tensor
from transformers import PreTrainedModel

from unspan.core import processes
from unspan.core.errors import UnspanError
from unspan.core.progress import progress
from unspan.core.settings import Dtype
from unspan.core.tokens import Tokens
from unspan.influence.layers import Layer
from unspan.influence.layout import gradients_peak
from unspan.models.batches import pack
from unspan.models.blocks import recomputing
from unspan.models.footprint import Footprint
from unspan.models.forward import autocast, token_losses
from unspan.models.speed import memory_budget


def mean_gradient(
    model: PreTrainedModel,
    layers: Sequence[Layer],
    examples: Sequence[Tokens],
    dtype: Dtype = "float32",
) -> dict[str, Tensor]:
    """The mean over examples of the gradient of an example's summed loss, by parameter name."""
    peak = gradients_peak(Footprint.of(model, examples), layers, dtype, recompute=False)
    tight, mine = peak > memory_budget(model.device), processes.share(examples)
    parameters = {name: p for layer in layers for name, p in layer.parameters().items()}
    model.requires_grad_(False)
    for parameter in parameters.values():
        parameter.requires_grad_(True).grad = torch.zeros_like(parameter)
    with recomputing(model, tight), progress("gradients", len(mine)) as bar:
        for batch in pack(mine, model.device):
            with autocast(model, dtype):
                loss = token_losses(model, batch).sum() / len(examples)
            torch.autograd.backward(loss)
            bar.update(len(batch))
    gradient = {name: p.grad for name, p in parameters.items() if p.grad is not None}
    model.zero_grad()
    processes.add_up(gradient.values())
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
