"""How the layers that a run changes read the text to keep."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from transformers import PreTrainedModel

from unspan.core import processes
from unspan.core.tokens import Tokens
from unspan.models.batches import ROOT, Batch, to_device
from unspan.models.calls import at_least_fp32
from unspan.models.forward import per_token
from unspan.models.layers import Layer
from unspan.recipe import constants

FLOOR = 2e-7  # times the largest, for a first token's huge activations


def fit_whiteners(
    model: PreTrainedModel,
    layers: Sequence[Layer],
    texts: Sequence[Tokens],
    measure: Callable[[Tensor, Batch], Tensor],
    emphasis: Sequence[NDArray[np.float64]],
) -> tuple[list[Tensor], list[Tensor]]:
    """For each layer an R with RRᵀ = (C + δI)⁻¹, where C is the mean of aaᵀ over the texts.

    `emphasis` weighs each token. The same pass gives each text's rows of `measure`.
    """
    weights = [
        (e * np.array(w)).tolist() for e, w in zip(emphasis, token_weights(texts), strict=True)
    ]
    sums = {x.name: at_least_fp32(x.matrix.new_zeros((x.matrix.shape[1],) * 2)) for x in layers}
    inputs: dict[str, Tensor] = {}
    mine = processes.share(weights)

    def keep(name: str, _: nn.Module, given: tuple[Tensor, ...]) -> None:
        inputs[name] = given[0]

    def add(logits: Tensor, batch: Batch) -> Tensor:
        nodes = logits.new_zeros(len(batch.input_ids))
        for own, path in zip(mine[batch.members], batch.paths(), strict=True):
            added = to_device(own, nodes.device).to(nodes)
            nodes += torch.zeros_like(nodes).masked_scatter(path, added)
        for name, total in sums.items():
            a = batch.by_node(inputs.pop(name)).to(total.dtype)
            total += (a.T * nodes) @ a
        return measure(logits, batch)

    with ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(layer.module.register_forward_pre_hook(partial(keep, layer.name)))
        measured = per_token(model, texts, add, "text to keep")
    processes.all_reduce(sums.values())
    count = sum(map(sum, weights))
    return [_inverse_root(sums.pop(x.name), count).to(x.matrix) for x in layers], measured


def token_weights(texts: Sequence[Tokens]) -> list[list[float]]:
    """For each token that is read. A start that n texts share, such as a template, counts √n."""
    starts: dict[tuple[int, int], int] = {}
    paths = []
    for text in texts:
        path = [ROOT]
        for token in text.ids[:-1]:
            path.append(starts.setdefault((path[-1], token), len(starts)))
        paths.append(path[1:])
    counts = Counter(start for path in paths for start in path)
    return [[counts[start] ** -0.5 for start in path] for path in paths]


def _inverse_root(total: Tensor, count: float) -> Tensor:
    covariance = total.double() / count if count else torch.eye(len(total)).to(total).double()
    variances = covariance.diagonal()
    variances += constants.DAMPING * variances.median() + FLOOR * variances.max()
    lower, unit = torch.linalg.cholesky(covariance), torch.eye(len(total)).to(covariance)
    root: Tensor = torch.linalg.solve_triangular(lower.T, unit, upper=True)
    return root.contiguous()
