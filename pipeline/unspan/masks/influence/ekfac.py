"""EK-FAC: a Kronecker eigenbasis for each layer, with eigenvalues refitted in that basis."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np
import torch
from torch import Tensor
from transformers import PreTrainedModel

from unspan.core.seeds import generator
from unspan.core.settings import Dtype
from unspan.core.tokens import Encoded
from unspan.models.batches import Batch
from unspan.models.calls import at_least_fp32, autocast, batch_logits
from unspan.models.forward import draw_tokens, label_losses, require_finite
from unspan.models.layers import Group, Layer, tapped

# One group's tensors, named as in its file. Covariances stand there until their bases are found.
Fit = dict[str, Tensor]
BAND = 256  # rows of a covariance in one product


@dataclass(frozen=True)
class Signals:
    """What EK-FAC is fitted on: each layer's inputs and output gradients in one micro-batch.

    Prompt positions are included, because the answer's loss flows through them.
    """

    inputs: dict[str, Tensor]  # (tokens, inputs), with a last column of ones for a bias
    gradients: dict[str, Tensor]  # (tokens, outputs)
    lengths: list[int]  # the tokens of each example, in order


@dataclass(frozen=True)
class Factors:
    input_basis: Tensor  # Q_A: (inputs, inputs)
    output_basis: Tensor  # Q_S: (outputs, outputs)
    eigenvalues: Tensor  # Λ: (outputs, inputs)

    @classmethod
    def of(cls, layer: Layer, fit: Mapping[str, Tensor]) -> Self:
        own = (fit[f"{layer.name}.{part}"] for part in ("output_basis", "eigenvalues"))
        return cls(fit["input_basis"], *own)

    def solve(self, matrix: Tensor, damping: float) -> Tensor:
        """(H + δ)⁻¹ applied to an (outputs, inputs) matrix, where δ = damping × mean Λ."""
        rotated = self.output_basis.T @ matrix @ self.input_basis
        scaled = rotated / (self.eigenvalues + damping * self.eigenvalues.mean())
        return self.output_basis @ scaled @ self.input_basis.T


def start_fit(group: Group) -> Fit:
    like = at_least_fp32(group[0].module.weight.new_empty(0))
    sides = {"input": group[0].shape[1], **{f"{m.name}.output": m.shape[0] for m in group}}
    return {f"{name}_covariance": like.new_zeros(side, side) for name, side in sides.items()}


def add_covariances(group: Group, fit: Fit, batch: Signals) -> None:
    """Σaaᵀ for the group, and Σggᵀ for each layer."""
    _add_outer_products(fit["input_covariance"], batch.inputs[group[0].name])
    for layer in group:
        _add_outer_products(fit[f"{layer.name}.output_covariance"], batch.gradients[layer.name])


def check_covariances(group: Group, fit: Fit) -> None:
    require_finite(fit["input_covariance"], f"input covariance of {group[0].name}")
    for name in (layer.name for layer in group):
        require_finite(fit[f"{name}.output_covariance"], f"gradient covariance of {name}")


def find_bases(fits: Sequence[Fit]) -> None:
    """Side by side. Each basis overwrites its covariance. Finish with `name_bases`."""

    def work(fit: Fit) -> None:
        for covariance in fit.values():
            covariance.copy_(eigenbasis(covariance))

    if len(fits) == 1:
        return work(fits[0])
    threads = torch.get_num_threads()
    each = max(1, threads // len(fits))
    try:
        with ThreadPoolExecutor(len(fits), initializer=lambda: torch.set_num_threads(each)) as pool:
            list(pool.map(work, fits))
    finally:
        torch.set_num_threads(threads)


def name_bases(group: Group, fit: Fit) -> None:
    for name in list(fit):
        fit[name.removesuffix("covariance") + "basis"] = fit.pop(name)
    for layer in group:
        fit[f"{layer.name}.eigenvalues"] = fit["input_basis"].new_zeros(layer.shape)


def add_squared_gradients(group: Group, fit: Fit, batch: Signals) -> None:
    # An example's gradient is G = gᵀa, so Q_Sᵀ G Q_A = (g Q_S)ᵀ(a Q_A): rotate the tokens, not G.
    inputs = (batch.inputs[group[0].name] @ fit["input_basis"]).split(batch.lengths)
    for layer in group:
        fitted = Factors.of(layer, fit)
        gradients = (batch.gradients[layer.name] @ fitted.output_basis).split(batch.lengths)
        rotated = torch.empty_like(fitted.eigenvalues)
        for a, g in zip(inputs, gradients, strict=True):
            torch.mm(g.T, a, out=rotated)
            fitted.eigenvalues.addcmul_(rotated, rotated)


def eigenbasis(covariance: Tensor) -> Tensor:
    """It reads the lower triangle only."""
    # Only the eigenvectors are kept, so the scale is free. A memorised text's gradients are tiny.
    scaled = covariance / covariance.abs().max().clamp_min(torch.finfo(covariance.dtype).tiny)
    basis: Tensor
    try:
        basis = torch.linalg.eigh(scaled).eigenvectors
        if basis.isfinite().all():
            return basis
    except torch.linalg.LinAlgError:  # type: ignore[attr-defined]
        pass
    # fp32 can fail to converge where a rank-deficient matrix repeats the eigenvalue 0.
    basis = torch.linalg.eigh(scaled.double()).eigenvectors.to(covariance.dtype)
    return basis


def _add_outer_products(total: Tensor, rows: Tensor) -> None:
    """The sum is symmetric, so most of the upper triangle is left out."""
    bands = max(1, min(len(total) // BAND, 8))
    for low, high in pairwise(len(total) * band // bands for band in range(bands + 1)):
        total[low:high, :high].addmm_(rows[:, low:high].T, rows[:, :high])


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
            logits = batch_logits(model, batch)
        labels = sample_labels(logits.detach(), examples, seed)  # each target has its own predictor
        loss = label_losses(logits, replace(batch, labels=labels)).sum()
        del logits
        gradients = torch.autograd.grad(loss, [taps[layer.name].output for layer in layers])
    return Signals(
        inputs={layer.name: _inputs(layer, batch, taps[layer.name].input) for layer in layers},
        gradients={layer.name: _rows(batch, g) for layer, g in zip(layers, gradients, strict=True)},
        lengths=batch.node_counts,
    )


def sample_labels(logits: Tensor, examples: Sequence[Encoded], seed: int) -> Tensor:
    """(targets,) from (targets, vocabulary). The text's own labels would not give the Fisher."""
    uniform = np.concatenate(
        [generator("labels", seed, e.key).random(len(e.targets)) for e in examples]
    )
    return draw_tokens(logits, uniform)


def _rows(batch: Batch, tensor: Tensor) -> Tensor:
    return at_least_fp32(batch.by_node(tensor.detach()))


def _inputs(layer: Layer, batch: Batch, tensor: Tensor) -> Tensor:
    rows = _rows(batch, tensor)
    return torch.nn.functional.pad(rows, (0, 1), value=1.0) if layer.has_bias else rows
