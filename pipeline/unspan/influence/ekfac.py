"""EK-FAC: a Kronecker eigenbasis for each layer, with eigenvalues refitted in that basis."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from transformers import PreTrainedModel

from unspan.core.progress import progress
from unspan.core.tokens import Encoded
from unspan.influence.gradients import require_finite
from unspan.influence.layers import Layer
from unspan.influence.signals import Signals, signals
from unspan.storage.snapshots import Snapshots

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
    model: PreTrainedModel,
    groups: Groups,
    examples: Sequence[Encoded],
    seed: int,
    snapshots: Snapshots | None = None,
) -> dict[str, Factors]:
    """Two passes over the examples. The layers of a group read one input."""
    snapshots = snapshots or Snapshots()
    layers = [layer for group in groups for layer in group]
    # All that is fitted so far, by layer and part, and how many examples each pass has read.
    state, fields = snapshots.load()
    state = {name: tensor.to(model.device, copy=True) for name, tensor in state.items()}
    done = fields.get("done", {"covariances": 0, "eigenvalues": 0})

    def keep() -> None:
        if snapshots.due():
            snapshots.save(state, done=done)

    def read(label: str) -> Iterator[Signals]:
        for batch in signals(model, layers, examples, seed, label, done[label]):
            yield batch
            done[label] += len(batch.lengths)
            keep()

    for batch in read("covariances"):
        _add_covariances(groups, state, batch)
    with progress("eigenvectors", len(layers), "layer") as bar:
        for group in groups:
            if f"{group[0].name}.input_basis" not in state:
                _find_bases(group, state)
                keep()
            bar.update(len(group))
    factors = {layer.name: _factors(state, group, layer) for group in groups for layer in group}
    for batch in read("eigenvalues"):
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


def _add_covariances(groups: Groups, state: dict[str, Tensor], batch: Signals) -> None:
    """Σaaᵀ for each group, and Σggᵀ for each layer."""
    for group in groups:
        _add_outer_products(state, f"{group[0].name}.inputs", batch.inputs[group[0].name])
        for layer in group:
            _add_outer_products(state, f"{layer.name}.gradients", batch.gradients[layer.name])


def _find_bases(group: Sequence[Layer], state: dict[str, Tensor]) -> None:
    """Each covariance is dropped as soon as its basis exists.

    Bases are laid out as a snapshot gives them back, so that resuming changes no rounding.
    """
    name = group[0].name
    inputs = eigenbasis(state.pop(f"{name}.inputs"), f"input covariance of {name}")
    state[f"{name}.input_basis"] = inputs.contiguous()
    for name in (layer.name for layer in group):
        outputs = eigenbasis(state.pop(f"{name}.gradients"), f"gradient covariance of {name}")
        state[f"{name}.output_basis"] = outputs.contiguous()
        state[f"{name}.eigenvalues"] = outputs.new_zeros(len(outputs), len(inputs))


def _factors(state: dict[str, Tensor], group: Sequence[Layer], layer: Layer) -> Factors:
    own = (state[f"{layer.name}.{part}"] for part in ("output_basis", "eigenvalues"))
    return Factors(state[f"{group[0].name}.input_basis"], *own)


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
