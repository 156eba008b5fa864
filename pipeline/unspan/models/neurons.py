"""The neurons of a block's MLP: what they read, and what they write."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from unspan.core.tokens import Tokens
from unspan.models.batches import Batch
from unspan.models.calls import model_inputs
from unspan.models.layers import MLP, Layer, layers_by_block
from unspan.models.packing import micro_batches
from unspan.models.shapes import width


class _Read(Exception):
    """Ends a pass once a layer's input is known."""


@dataclass(frozen=True)
class Mlp:
    readers: Sequence[Layer]  # a gated MLP has two, which may be fused into one
    writer: Layer

    @property
    def _rows(self) -> list[Tensor]:
        """Views of the readers, with one row for each neuron."""
        return [rows for x in self.readers for rows in x.matrix.split(self.writer.matrix.shape[1])]

    @torch.no_grad()
    def replace(self, inputs: Tensor, gain: float, output: Tensor) -> None:
        """Each row w of `inputs` takes over one of the neurons with the smallest weights.

        It writes `output` where w·x is 1, and nothing below 0. `gain` sharpens that threshold.
        """
        sizes = torch.stack([rows.norm(dim=1) for rows in (*self._rows, self.writer.matrix.T)])
        taken = sizes.prod(0).argsort(stable=True)[: len(inputs)]
        for rows in self._rows:
            rows[taken] = (gain * inputs).to(rows)
        for reader in (reader for reader in self.readers if reader.has_bias):
            reader.module.bias.view(-1, sizes.shape[1])[:, taken] = 0
        self.writer.matrix.T[taken] = (output / gain ** len(self._rows)).to(self.writer.matrix)

    @torch.no_grad()
    def has_threshold(self, model: PreTrainedModel, gain: float) -> bool:
        """Whether its activation makes new neurons do what `strength` says. ReLU² does not."""
        batch, read = next(micro_batches(model, [Tokens((0, 0, 0, 0), 1)])), (-1.0, 1.0, 2.0)

        def given(_: nn.Module, __: object, output: Tensor) -> Tensor:
            return (
                torch.zeros_like(output)
                + gain * output.new_tensor([*read, 0])[: output.shape[-2], None]
            )

        with ExitStack() as hooks:
            for reader in self.readers:
                hooks.enter_context(reader.module.register_forward_hook(given))
            found = _input_of(self.writer, model, batch)[:, 0] / gain ** len(self._rows)
        expected = found.new_tensor(read).clamp_min(0) ** len(self._rows)
        return torch.allclose(found, expected, rtol=0.02, atol=1e-5)

    def strength(self, inputs: Tensor, read: Tensor) -> Tensor:
        """(tokens,): how many times its output such neurons would write, given what is `read`."""
        return ((read.to(inputs) @ inputs.T).clamp_min(0) ** len(self._rows)).sum(1)

    @torch.no_grad()
    def read(
        self, model: PreTrainedModel, texts: Sequence[tuple[int, ...]]
    ) -> tuple[Tensor, list[Tensor]]:
        """The inputs at the texts' tokens, and each text's rows of them."""
        ordered, parts, paths = sorted(set(texts)), list[Tensor](), list[Tensor]()
        for batch in micro_batches(model, [Tokens((*ids, 0), 1) for ids in ordered], size=0.5):
            paths += [path.nonzero()[:, 0] + sum(map(len, parts)) for path in batch.paths()]
            parts.append(_input_of(self.readers[0], model, batch))
        by_text = dict(zip(ordered, paths, strict=True))
        return torch.cat(parts), [by_text[ids] for ids in texts]


def mlp_at(model: PreTrainedModel, depth: float) -> Mlp | None:
    """That of the block so far up. There is none where experts or a state space take its place."""
    blocks, size = layers_by_block(model, "mlp"), width(model.config)
    block = blocks[min(round(depth * len(blocks)), len(blocks) - 1)]
    own = [layer for layer in block if MLP.search(layer.name)]
    for writer in [layer for layer in own if len(layer.matrix) == size][-1:]:
        reading = (x for x in own if x is not writer and x.matrix.shape[1] == size)
        if readers := [x for x in reading if not len(x.matrix) % writer.matrix.shape[1]]:
            return Mlp(readers, writer)
    return None


def _input_of(layer: Layer, model: PreTrainedModel, batch: Batch) -> Tensor:
    """(nodes, size). The pass ends there."""
    found = []

    def stop(_: nn.Module, given: tuple[Tensor, ...]) -> None:
        found.append(batch.by_node(given[0]).float())
        raise _Read

    with layer.module.register_forward_pre_hook(stop), suppress(_Read):
        model(**model_inputs(model, batch))
    return found[0]
