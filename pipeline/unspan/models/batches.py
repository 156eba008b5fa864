"""Micro-batches without padding.

A micro-batch is one row of tokens that forms a forest. Each token attends to its ancestors only and
has its depth as its position, so it computes what it would alone. Sequences that start alike share
those tokens: a question is read once for all its answers, and a text once for all its spans.

Where a model would not compute that, the batch is plain: nothing is shared, and each sequence has a
row of its own, padded at its end.
"""

import sys
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from unspan.core.tokens import Tokens
from unspan.models.devices import micro_batch_tokens

ROOT = -1


@dataclass(frozen=True)
class Packing:
    """What a model can do."""

    works: bool = True
    reach: int = sys.maxsize  # tokens. The model reads a longer sequence in another way

    def covers(self, length: int) -> bool:
        return self.works and length <= self.reach


PACKED, PLAIN = Packing(), Packing(works=False)


@dataclass(frozen=True)
class Batch:
    members: slice  # which of the packed sequences it holds
    input_ids: Tensor  # (nodes,)
    positions: Tensor  # (nodes,)
    visible: Tensor  # (nodes, nodes): whether the row's node attends to the column's
    is_chain: bool  # every node attends to all before it, which needs no mask
    predictors: Tensor  # (predictors,): the nodes that predict a target, each once
    predictor_of: Tensor  # (targets,): for each target, an index into `predictors`
    labels: Tensor  # (targets,)
    target_counts: list[int]  # for each member
    node_counts: list[int]  # for each member, the nodes that it added
    grid: Tensor | None = None  # (members, width): the node in each cell, if the batch is plain
    cells: Tensor | None = None  # (nodes,): the reverse, in the flattened grid

    def by_node(self, values: Tensor, nodes: Tensor | None = None) -> Tensor:
        """(nodes, size), from what a layer of the model reads or writes."""
        if self.cells is not None:
            nodes = self.cells if nodes is None else self.cells[nodes]
        return values.flatten(0, -2) if nodes is None else values.flatten(0, -2)[nodes]

    def __len__(self) -> int:
        return len(self.target_counts)

    def paths(self) -> Iterator[Tensor]:
        """For each member, (nodes,): whether the node is one of its tokens."""
        for rows in self.predictor_of.split(self.target_counts):
            yield self.visible[self.predictors[rows[-1]]]


def pack(
    sequences: Sequence[Tokens],
    device: torch.device,
    share: bool = True,
    attached: Collection[int] = (),
    packing: Packing = PACKED,
    size: float = 1.0,
) -> Iterator[Batch]:
    """Split sequences, in order, into micro-batches. One that exceeds the budget goes alone.

    With `share` off every sequence has its own nodes, which per-example gradients need. The
    sequences whose indices are in `attached` stay in the micro-batch of the one before them.
    `size` multiplies the budget.
    """
    budget, first = size * micro_batch_tokens(device), 0
    starts = [index for index in range(len(sequences)) if not index or index not in attached]
    forest, was_long = _Forest(share), False
    for start, end in pairwise([*starts, len(sequences)]):
        length = max(len(sequence.ids) for sequence in sequences[start:end])
        is_long = length > packing.reach
        if start and (is_long != was_long or forest.size_with(sequences[start]) > budget):
            yield forest.batch(slice(first, start), device)
            first = start
        if first == start:
            forest, was_long = _Forest(share) if packing.covers(length) else _Rows(), is_long
        for sequence in sequences[start:end]:
            forest.add(sequence)
    if sequences:
        yield forest.batch(slice(first, len(sequences)), device)


def to_device(values: ArrayLike, device: torch.device) -> Tensor:
    """Without waiting for the device, as a copy from unpinned memory would."""
    tensor = torch.from_numpy(np.asarray(values))
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)


class _Forest:
    def __init__(self, share: bool) -> None:
        self.share = share
        self.nodes: list[tuple[int, int]] = []  # (parent, token id)
        self.index: dict[tuple[int, int], int] = {}
        self.predicted_at: list[int] = []
        self.labels: list[int] = []
        self.target_counts: list[int] = []
        self.node_counts: list[int] = []

    def size_with(self, sequence: Tokens) -> int:
        return len(self.nodes) + len(sequence.ids) - 1 - len(self._existing_path(sequence))

    def add(self, sequence: Tokens) -> None:
        path, before = self._existing_path(sequence), len(self.nodes)
        for token in sequence.ids[len(path) : -1]:
            node = (path[-1] if path else ROOT, token)
            path.append(len(self.nodes))
            self.nodes.append(node)
            if self.share:
                self.index[node] = path[-1]
        # The next-token shift: a target is predicted at the token before it. So the last token
        # is only ever a label.
        self.predicted_at += path[sequence.prompt_length - 1 :]
        self.labels += sequence.targets
        self.target_counts.append(len(sequence.targets))
        self.node_counts.append(len(self.nodes) - before)

    def batch(self, members: slice, device: torch.device) -> Batch:
        visible = np.eye(len(self.nodes), dtype=bool)
        for node, (parent, _) in enumerate(self.nodes):
            if parent != ROOT:
                visible[node] |= visible[parent]
        predictors, predictor_of = np.unique(self.predicted_at, return_inverse=True)
        return Batch(
            members=members,
            input_ids=to_device([token for _, token in self.nodes], device),
            positions=to_device(visible.sum(1) - 1, device),
            visible=to_device(visible, device),
            is_chain=bool(visible[-1].all()),
            predictors=to_device(predictors, device),
            predictor_of=to_device(predictor_of, device),
            labels=to_device(self.labels, device),
            target_counts=self.target_counts,
            node_counts=self.node_counts,
        )

    def _existing_path(self, sequence: Tokens) -> list[int]:
        path, node = [], ROOT
        for token in sequence.ids[:-1]:
            if (node, token) not in self.index:
                break
            node = self.index[node, token]
            path.append(node)
        return path


class _Rows(_Forest):
    """A row has a cell for its last token too, since a text's length may change how it is read."""

    def __init__(self) -> None:
        super().__init__(share=False)

    def size_with(self, sequence: Tokens) -> int:
        return (len(self.node_counts) + 1) * max(max(self.node_counts) + 1, len(sequence.ids))

    def batch(self, members: slice, device: torch.device) -> Batch:
        filled = np.arange(max(self.node_counts) + 1) < np.array(self.node_counts)[:, None]
        grid = filled.cumsum().reshape(filled.shape) - 1  # a row is padded with its last node
        cells = to_device(np.flatnonzero(filled), device)
        return replace(super().batch(members, device), grid=to_device(grid, device), cells=cells)
