"""The bytes that a model and one pass through it take, from the shapes of its weights."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from torch import nn
from transformers import PreTrainedModel
from transformers.pytorch_utils import Conv1D

from unspan.core.settings import Dtype
from unspan.core.tokens import Tokens
from unspan.models.devices import micro_batch_tokens
from unspan.models.layers import expert_weights, find_blocks
from unspan.models.packing import packing_of
from unspan.models.shapes import text_part

LIBRARIES = 0.6e9  # torch and transformers on the host, or CUDA's context on a GPU


@dataclass(frozen=True)
class Footprint:
    """All in fp32, unless a method takes a dtype."""

    weights: int
    largest: int  # of the weights
    blocks: int
    matrices: int  # the blocks' linear layers
    edges: int  # one token's inputs and outputs of those layers
    hidden: int  # one token's state between two blocks
    logits: int  # one token's
    heads: int
    cached: int  # one token's keys and values
    tokens: int  # the most in one pass
    targets: int  # of those

    @classmethod
    def of(cls, model: PreTrainedModel, sequences: Iterable[Tokens], budget: int = 0) -> Self:
        """For passes over `sequences` in micro-batches of `budget` tokens."""
        config, blocks = text_part(model.config), find_blocks(model)
        shapes = [
            module.weight.shape
            for module in nn.ModuleList(blocks).modules()
            if isinstance(module, nn.Linear | Conv1D)
        ]
        lengths, targets = zip(*((len(s.ids), len(s.targets)) for s in sequences), strict=True)
        tokens = min(max(budget or micro_batch_tokens(model.device), *lengths), sum(lengths))
        heads = getattr(config, "num_attention_heads", None) or 1
        shared = (getattr(config, "num_key_value_heads", None) or heads) / heads
        experts = sum(weight.numel() for weight in expert_weights(model).values())
        is_packed = packing_of(model).covers(max(lengths))  # or the head runs on every token
        return cls(
            weights=4 * model.num_parameters(),
            largest=4 * max(weight.numel() for weight in model.parameters()),
            blocks=max(len(blocks), 1),
            matrices=4 * (sum(a * b for a, b in shapes) + experts),
            edges=4 * sum(a + b for a, b in shapes),
            hidden=4 * config.hidden_size,
            logits=4 * config.vocab_size,
            heads=heads,
            cached=int(8 * len(blocks) * config.hidden_size * shared),
            tokens=tokens,
            targets=tokens * sum(targets) // sum(lengths) if is_packed else tokens,
        )

    @property
    def resting(self) -> float:
        return LIBRARIES + self.weights

    def forward_pass(self) -> float:
        """Without a graph, only one block's values live at a time."""
        return self.tokens * self.edges / self.blocks + 2 * self.targets * self.logits

    def backward_pass(self, dtype: Dtype, recompute: bool) -> float:
        """What autograd keeps. Under autocast that includes a bf16 copy of each matrix."""
        kept = self.tokens * self.edges
        if dtype == "bfloat16":
            kept = (kept + self.matrices) // 2 + 4 * self.tokens * self.hidden * self.blocks
        if recompute:
            kept = 2 * kept // self.blocks + self.tokens * self.hidden * self.blocks
        return kept + 3 * self.targets * self.logits
