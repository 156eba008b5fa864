"""Micro-batches without padding.

A micro-batch is one row of tokens that forms a forest. Each token attends to its ancestors only and
has its depth as its position, so it computes what it would alone. Sequences that start alike share
those tokens: a question is read once for all its answers, and a text once for all its spans.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from unspan.core.tokens import Tokens
from unspan.models.devices import micro_batch_tokens

ROOT = -1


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
) -> Iterator[Batch]:
    """Split sequences, in order, into micro-batches. One that exceeds the budget goes alone.

    With `share` off every sequence has its own nodes, which per-example gradients need. The
    sequences whose indices are in `attached` stay in the micro-batch of the one before them.
    """
    budget = micro_batch_tokens(device)
    forest, first = _Forest(share), 0
    for index, sequence in enumerate(sequences):
        if index > first and index not in attached and forest.size_with(sequence) > budget:
            yield forest.batch(slice(first, index), device)
            forest, first = _Forest(share), index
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
