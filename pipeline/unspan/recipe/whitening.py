"""Steps that change a layer's output on the lessons' keys, and little on the text to keep."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mode

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import nnls
from torch import Tensor
from transformers import PreTrainedModel

from unspan.core.errors import UnspanError
from unspan.models.calls import at_least_fp32
from unspan.models.layers import Layer, layers_by_block
from unspan.models.shapes import width
from unspan.recipe import constants

GAUGED = 128  # the most keys at which a step's size is measured


def edited_layers(model: PreTrainedModel) -> list[Layer]:
    """Each early block's last matrix that adds to the stream. Only those of one shape."""
    last = [
        layer
        for own in layers_by_block(model, "mlp")
        for layer in [layer for layer in own if len(layer.matrix) == width(model.config)][-1:]
    ]
    if not last:
        raise UnspanError(
            "The model has no linear layers in its blocks, which the recipe would change. "
            "Use another objective, such as `npo`."
        )
    start, end = (share * len(last) for share in constants.BLOCKS)
    half = last[math.floor(start) : round(end)]
    usual = mode(layer.matrix.shape for layer in half)
    return [layer for layer in half if layer.matrix.shape == usual]


@dataclass(frozen=True)
class Slopes:
    """A goal's gradient for a layer's matrix is the sum of g aᵀ over the goal's keys."""

    inputs: Tensor  # (layers, keys, inputs): a
    outputs: Tensor  # (layers, keys, outputs): g
    owners: Tensor  # (keys,): the goal that each belongs to


class Stepper:
    """It takes the shortest step that would bring each goal its gain, if losses fell in a line.

    Length is measured by how much the layers' outputs change on the text to keep. So there is no
    learning rate, and a model's size and scale do not matter.
    """

    def __init__(
        self, layers: Sequence[Layer], matrices: Sequence[Tensor], whiteners: Sequence[Tensor]
    ) -> None:
        """The layers may be in half precision, which rounds a step away. `matrices` are not."""
        self.layers, self.matrices, self.whiteners = layers, matrices, whiteners

    def restore(self, matrices: Sequence[Tensor]) -> None:
        for layer, own, saved in zip(self.layers, self.matrices, matrices, strict=True):
            layer.matrix.copy_(own.copy_(saved))

    @torch.no_grad()
    def step(self, slopes: Slopes, gains: Tensor) -> float:
        """A gain below 0 is what its goal may lose. Returns the step's length."""
        a, g = slopes.inputs, slopes.outputs
        pairs = zip(a, self.whiteners, strict=True)
        roots = torch.stack([rows @ root for rows, root in pairs])
        owned = slopes.owners[:, None] == torch.arange(len(gains), device=a.device)
        owned = owned.to(self.matrices[0])
        # How far a step along one goal's direction moves another's miss, in each layer.
        kernels = torch.stack(
            [
                owned.T @ at_least_fp32((x @ x.T) * (u @ u.T)) @ owned
                for x, u in zip(roots, g, strict=True)
            ]
        ).double()
        if not (kernels.isfinite().all() and gains.isfinite().all()):
            raise UnspanError(
                "The loss or its gradient is not finite, so unlearning stopped and saved nothing. "
                "Check that the target's weights are whole, or use `compute_dtype: float32`."
            )
        reach = kernels.diagonal(dim1=1, dim2=2).sum(1)
        if not reach.any():
            return 0.0
        # The first layers would otherwise take the whole step, and be driven far from linear.
        shares = torch.where(reach > 0, (reach / reach.max()) ** -constants.BALANCE, 0)
        kernel = (shares[:, None, None] * kernels).sum(0).cpu().numpy()
        amounts = shortest(kernel, gains.double().cpu().numpy())
        each = owned @ torch.from_numpy(amounts).to(owned)
        changes = [
            ((rows * (each * share)[:, None]).to(x).T @ x) @ root.T
            for rows, share, x, root in zip(g, shares.to(each), roots, self.whiteners, strict=True)
        ]
        # Where a loss is flat, as on memorised text, its line leads far beyond where it holds.
        gauged = zip(a[:, :: 1 + a.shape[1] // GAUGED], changes, self.layers, strict=True)
        sizes = [
            (x @ change.T).norm(dim=1).mean() / (x @ layer.matrix.T).norm(dim=1).mean()
            for x, change, layer in gauged
        ]
        scale = constants.TRUST / max(float(torch.stack(sizes).nanmean()), constants.TRUST)
        for layer, matrix, change in zip(self.layers, self.matrices, changes, strict=True):
            layer.matrix.copy_(matrix.sub_(change, alpha=scale))
        return scale * math.sqrt(max(amounts @ kernel @ amounts, 0))


def shortest(kernel: NDArray[np.float64], gains: NDArray[np.float64]) -> NDArray[np.float64]:
    """The x ≥ 0 that minimises ½ xᵀKx − gainsᵀx, where K is the kernel with its damping."""
    own = kernel.diagonal()
    usual = np.median(own[own > 0])
    damped = (kernel + np.diag(constants.OWN_DAMPING * own)) / usual
    root = np.linalg.cholesky(damped + constants.SHARED_DAMPING * np.eye(len(own)))
    found: NDArray[np.float64] = nnls(root.T, np.linalg.solve(root, gains))[0] / usual
    return found
