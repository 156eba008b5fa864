"""A model's repeated blocks, and passes that keep only each block's input."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from torch import nn
from torch.utils.checkpoint import checkpoint
from transformers import PreTrainedModel


def find_blocks(model: PreTrainedModel) -> list[nn.Module]:
    lists = (module for module in model.modules() if isinstance(module, nn.ModuleList))
    return list(max(lists, key=lambda part: sum(p.numel() for p in part.parameters()), default=[]))


@contextmanager
def recomputing(model: PreTrainedModel, enabled: bool) -> Iterator[None]:
    """The backward pass runs each block again. transformers' own switch would turn dropout on."""
    blocks = find_blocks(model) if enabled else []
    for block in blocks:
        block.forward = partial(
            checkpoint, block.forward, use_reentrant=False, preserve_rng_state=False
        )
    try:
        yield
    finally:
        for block in blocks:
            del block.forward
