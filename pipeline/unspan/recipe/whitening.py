"""Steps that change a layer's output on the lessons' keys, and little on the text to keep."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import mode

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import nnls
from torch import Tensor
from transformers import PreTrainedModel

from unspan.core.errors import UnspanError
from unspan.models.layers import Layer, layers_by_block
from unspan.models.shapes import width

SHARE = 0.5  # of the blocks, from the first. Later ones hold answers that other facts share
OWN_DAMPING = 0.1  # keeps two goals that pull against each other from growing a step
SHARED_DAMPING = 0.1  # keeps a goal that its keys hardly reach from doing so
OUTPUT_DAMPING = 0.3  # times the mean variance of the gradients at a layer's output
BALANCE = 0.5
TRUST = 0.25  # the most that a step changes the layers' outputs at the keys, beside their size
GAUGED = 128  # the most keys at which that is measured


def edited_layers(model: PreTrainedModel, late: bool = False) -> list[Layer]:
    """Each early, or late, block's last matrix that adds to the stream. Only those of one shape."""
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
    cut = math.ceil(SHARE * len(last))
    half = last[min(cut, len(last) - 1) :] if late else last[:cut]
    usual = mode(layer.matrix.shape for layer in half)
    return [layer for layer in half if layer.matrix.shape == usual]


def edited_sites(model: PreTrainedModel, recites: bool) -> list[list[Layer]]:
    """The early layers, and for a model that recites prose the late ones, which hold it."""
    return [edited_layers(model, late) for late in (False, True)[: 1 + recites]]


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
        self, layers: Sequence[Layer], whiteners: Mapping[str, Tensor], both_sides: bool = False
    ) -> None:
        self.layers, self.both_sides = layers, both_sides
        self.whiteners = [whiteners[layer.name].to(layer.matrix.device) for layer in layers]

    @torch.no_grad()
    def step(self, slopes: Slopes, gains: Tensor, lessons: int) -> float:
        """The first goals are `lessons`. Returns the step's length."""
        a, g = (x.to(self.whiteners[0].dtype) for x in (slopes.inputs, slopes.outputs))
        whitened = torch.stack([rows @ w for rows, w in zip(a, self.whiteners, strict=True)])
        owned = (slopes.owners[:, None] == torch.arange(len(gains), device=a.device)).to(a)
        apart = g
        if self.both_sides:
            apart = torch.stack([_apart(rows, slopes.owners < lessons) for rows in g])
        # How far a step along one goal's direction moves another's loss, in each layer.
        kernels = torch.stack(
            [
                owned.T @ ((x @ y.T) * (u @ v.T)) @ owned
                for x, y, u, v in zip(whitened, a, apart, g, strict=True)
            ]
        ).double()
        if not (kernels.isfinite().all() and gains.isfinite().all()):
            raise UnspanError(
                "The loss or its gradient is not finite, so unlearning stopped and saved nothing. "
                "Check that the target's weights are whole, or use `compute_dtype: float32`."
            )
        reach = kernels.diagonal(dim1=1, dim2=2)[:, :lessons].sum(1)
        if not reach.any():
            return 0.0
        # The first layers would otherwise take the whole step, and be driven far from linear.
        shares = torch.where(reach > 0, (reach / reach.max()) ** -BALANCE, 0)
        kernel = (shares[:, None, None] * kernels).sum(0).cpu().numpy()
        amounts = shortest(kernel, gains.double().cpu().numpy(), lessons)
        each = owned @ torch.from_numpy(amounts).to(owned)
        rows = apart * each[:, None] * shares.to(g)[:, None, None]
        # Where a loss is flat, as on memorised text, its line leads far beyond where it holds.
        scale = TRUST / max(self._change(a[:, :: 1 + a.shape[1] // GAUGED], rows, whitened), TRUST)
        for layer, left, right in zip(self.layers, rows, whitened, strict=True):
            layer.matrix.addmm_(left.T, right, alpha=-scale)
        return scale * math.sqrt(max(amounts @ kernel @ amounts, 0))

    def _change(self, inputs: Tensor, rows: Tensor, columns: Tensor) -> float:
        """Of the layers' outputs at the keys, as a share of their size."""
        shares = [
            (a @ right.T @ left).norm(dim=1).mean() / (a @ layer.matrix.T).norm(dim=1).mean()
            for layer, a, left, right in zip(self.layers, inputs, rows, columns, strict=True)
        ]
        return float(torch.stack(shares).nanmean())


def _apart(slopes: Tensor, of_lesson: Tensor) -> Tensor:
    """(keys, outputs): with the directions that the lessons share turned down.

    A change along those is what fine-tuning on any one forget text would undo for all.
    """
    lengths = slopes.norm(dim=1, keepdim=True)
    evened = slopes / (lengths + lengths.mean()).clamp_min(1e-30) * of_lesson[:, None]
    shared = evened.T @ evened
    shared /= shared.diagonal().mean().clamp_min(1e-30)
    shared.diagonal().add_(OUTPUT_DAMPING)
    found: Tensor = torch.linalg.solve_ex(shared, slopes.T).result.T
    return found


def shortest(
    kernel: NDArray[np.float64], gains: NDArray[np.float64], lessons: int
) -> NDArray[np.float64]:
    """The x ≥ 0 that minimises ½ xᵀKx − gainsᵀx, where K is the kernel with its damping."""
    own = kernel.diagonal()
    usual = np.median(own[:lessons][own[:lessons] > 0])
    root = np.linalg.cholesky(
        (kernel + np.diag(OWN_DAMPING * own)) / usual + SHARED_DAMPING * np.eye(len(own))
    )
    found: NDArray[np.float64] = nnls(root.T, np.linalg.solve(root, gains))[0] / usual
    return found
