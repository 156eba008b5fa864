"""EK-FAC: a Kronecker eigenbasis for each layer, with eigenvalues refitted in that basis."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from transformers import PreTrainedModel

from unspan.core.progress import progress
from unspan.core.tokens import Encoded
from unspan.influence.gradients import require_finite
from unspan.influence.layers import Layer
from unspan.influence.signals import Signals, signals

Groups = Sequence[Sequence[Layer]]


@dataclass(frozen=True)
class Factors:
    input_basis: Tensor  # Q_A: (inputs, inputs)
    output_basis: Tensor  # Q_S: (outputs, outputs)
    eigenvalues: Tensor  # Λ: (outputs, inputs)

    def solve(self, matrix: Tensor, damping: float) -> Tensor:
        """(H + δ)⁻¹ applied to an (outputs, inputs) matrix, where δ = damping × mean Λ."""
        rotated = self.output_basis.T @ matrix @ self.input_basis
        scaled = rotated / (self.eigenvalues + damping * self.eigenvalues.mean())
        return self.output_basis @ scaled @ self.input_basis.T


def fit_factors(
    model: PreTrainedModel, groups: Groups, examples: Sequence[Encoded], seed: int
) -> dict[str, Factors]:
    """Two passes over the examples. The layers of a group read one input."""
    layers = [layer for group in groups for layer in group]
    inputs, outputs = _covariances(groups, signals(model, layers, examples, seed, "covariances"))
    # Each covariance is dropped as soon as its basis exists.
    factors = {}
    with progress("eigenvectors", len(layers), "layer") as bar:
        for group in groups:
            name = group[0].name
            input_basis = eigenbasis(inputs.pop(name), f"input covariance of {name}")
            for layer in group:
                basis = eigenbasis(outputs.pop(layer.name), f"gradient covariance of {layer.name}")
                zeros = basis.new_zeros(len(basis), len(input_basis))
                factors[layer.name] = Factors(input_basis, basis, zeros)
            bar.update(len(group))
    for batch in signals(model, layers, examples, seed, "eigenvalues"):
        _add_squared_gradients(groups, factors, batch)
    for name, fitted in factors.items():
        require_finite(fitted.eigenvalues.div_(len(examples)), f"curvature of {name}")
    return factors


def eigenbasis(covariance: Tensor, what: str) -> Tensor:
    require_finite(covariance, what)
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


def _covariances(
    groups: Groups, batches: Iterable[Signals]
) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """Σaaᵀ under each group's first name, and Σggᵀ under each layer's."""
    inputs: dict[str, Tensor] = {}
    outputs: dict[str, Tensor] = {}
    for batch in batches:
        for group in groups:
            _add_outer_products(inputs, group[0].name, batch.inputs[group[0].name])
            for layer in group:
                _add_outer_products(outputs, layer.name, batch.gradients[layer.name])
    return inputs, outputs


def _add_outer_products(sums: dict[str, Tensor], name: str, rows: Tensor) -> None:
    if name not in sums:
        sums[name] = rows.new_zeros(rows.shape[1], rows.shape[1])
    sums[name].addmm_(rows.T, rows)


def _add_squared_gradients(groups: Groups, factors: dict[str, Factors], batch: Signals) -> None:
    # An example's gradient is G = gᵀa, so Q_Sᵀ G Q_A = (g Q_S)ᵀ(a Q_A): rotate the tokens, not G.
    for group in groups:
        name = group[0].name
        inputs = (batch.inputs[name] @ factors[name].input_basis).split(batch.lengths)
        for layer in group:
            fitted = factors[layer.name]
            gradients = (batch.gradients[layer.name] @ fitted.output_basis).split(batch.lengths)
            for a, g in zip(inputs, gradients, strict=True):
                rotated = g.T @ a
                fitted.eigenvalues.addcmul_(rotated, rotated)
