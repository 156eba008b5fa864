"""Mean gradients (Eq. 3)."""

from collections.abc import Sequence

import torch
from torch import Tensor
from transformers import PreTrainedModel

from unspan.core import processes
from unspan.core.processes import progress
from unspan.core.settings import Dtype
from unspan.core.tokens import Tokens
from unspan.masks.influence.memory import gradients_peak
from unspan.models.calls import autocast
from unspan.models.devices import memory_budget
from unspan.models.footprint import Footprint
from unspan.models.forward import require_finite, token_losses
from unspan.models.layers import Layer, recomputing
from unspan.models.packing import micro_batches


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
        for batch in micro_batches(model, mine):
            with autocast(model, dtype):
                loss = token_losses(model, batch).sum() / len(examples)
            torch.autograd.backward(loss)
            bar.update(len(batch))
    gradient = {name: p.grad for name, p in parameters.items() if p.grad is not None}
    model.zero_grad()
    processes.all_reduce(gradient.values())
    for name, tensor in gradient.items():
        require_finite(tensor, f"gradient of {name}")
    return gradient
