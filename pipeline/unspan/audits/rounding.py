"""Weights as a quantised copy of the model would hold them."""

import torch
from torch import Tensor
from transformers import PreTrainedModel
from transformers.pytorch_utils import Conv1D

from unspan.influence.layers import find_layers

GROUP = 32


@torch.no_grad()
def round_weights(model: PreTrainedModel, bits: int) -> None:
    """In place, in every linear layer but the output head."""
    for layer in find_layers(model, "all"):
        weight = layer.module.weight.T if isinstance(layer.module, Conv1D) else layer.module.weight
        weight.copy_(rounded(weight.float(), bits))


def rounded(weight: Tensor, bits: int) -> Tensor:
    """To the nearest level. Each GROUP inputs of an output have levels up to their largest size."""
    groups = torch.nn.functional.pad(weight, (0, -weight.shape[1] % GROUP)).unflatten(
        1, (-1, GROUP)
    )
    step = groups.abs().amax(-1, keepdim=True).clamp_min(1e-30) / (2 ** (bits - 1) - 1)
    result: Tensor = ((groups / step).round() * step).flatten(1)[:, : weight.shape[1]]
    return result
