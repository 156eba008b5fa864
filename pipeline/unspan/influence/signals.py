"""What EK-FAC is fitted on: each layer's inputs and output gradients, under sampled labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from transformers import PreTrainedModel

from unspan.core.seeds import generator
from unspan.core.settings import Dtype
from unspan.core.tokens import Encoded
from unspan.influence.layers import Layer, tapped
from unspan.models.batches import Batch
from unspan.models.forward import autocast, draw_tokens, label_losses, site_logits, widened


@dataclass(frozen=True)
class Signals:
    """One micro-batch. Prompt positions are included: the answer's loss flows through them."""

    inputs: dict[str, Tensor]  # (tokens, inputs), with a last column of ones for a bias
    gradients: dict[str, Tensor]  # (tokens, outputs)
    lengths: list[int]  # the tokens of each example, in order


def signals(
    model: PreTrainedModel,
    layers: Sequence[Layer],
    batch: Batch,
    examples: Sequence[Encoded],
    seed: int,
    dtype: Dtype = "float32",
) -> Signals:
    """`batch` holds `examples`, packed without sharing."""
    model.requires_grad_(False)
    with tapped(layers) as taps:
        with autocast(model, dtype):
            logits = site_logits(model, batch)
        labels = sample_labels(logits.detach(), examples, seed)  # each target has its own site
        loss = label_losses(logits, replace(batch, labels=labels)).sum()
        del logits
        gradients = torch.autograd.grad(loss, [taps[layer.name].output for layer in layers])
    return Signals(
        inputs={layer.name: _inputs(layer, taps[layer.name].input) for layer in layers},
        gradients={layer.name: _rows(g) for layer, g in zip(layers, gradients, strict=True)},
        lengths=batch.node_counts,
    )


def sample_labels(logits: Tensor, examples: Sequence[Encoded], seed: int) -> Tensor:
    """(targets,) from (targets, vocabulary). The text's own labels would not give the Fisher."""
    uniform = np.concatenate(
        [generator("labels", seed, e.key).random(len(e.targets)) for e in examples]
    )
    return draw_tokens(logits, uniform)


def _rows(tensor: Tensor) -> Tensor:
    return widened(tensor.detach().flatten(0, -2))


def _inputs(layer: Layer, tensor: Tensor) -> Tensor:
    rows = _rows(tensor)
    return torch.nn.functional.pad(rows, (0, 1), value=1.0) if layer.has_bias else rows
