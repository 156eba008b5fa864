"""One process's part in training a model: all of it, a copy (DDP), or a shard (FSDP)."""

import copy
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, cast

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from unspan.core import processes
from unspan.models.layers import find_blocks, recomputing
from unspan.training.layout import Layout


class Replica:
    """A process that is alone. With several, each gets the mean of their gradients."""

    def __init__(self, model: PreTrainedModel) -> None:
        self.model = model
        self.runner: nn.Module = model
        self.weights: list[Tensor] = [p for p in model.parameters() if p.requires_grad]

    def passing(self, last: bool) -> AbstractContextManager[object]:
        """Around a micro-batch's two passes."""
        return nullcontext()

    def gradient_norm(self) -> Tensor:
        """Call it once the step's gradients are complete."""
        return torch.nn.utils.get_total_norm([w.grad for w in self.weights if w.grad is not None])

    def whole(self, index: int, part: Tensor) -> Tensor:
        """From this process's part of something that is shaped like a weight."""
        return part

    def part(self, index: int, whole: Tensor) -> Tensor:
        return whole

    def finish(self) -> None:
        """Leave the trained weights in the model that was given."""


class DdpReplica(Replica):
    def __init__(self, model: PreTrainedModel) -> None:
        super().__init__(model)
        self.runner = self._ddp = nn.parallel.DistributedDataParallel(
            model, broadcast_buffers=False, gradient_as_bucket_view=True
        )

    def passing(self, last: bool) -> AbstractContextManager[object]:
        return nullcontext() if last else self._ddp.no_sync()


class FsdpReplica(Replica):
    """FSDP cannot be taken off a model, so it wraps a twin, which borrows the model's weights."""

    def __init__(self, model: PreTrainedModel) -> None:
        from torch.distributed.device_mesh import init_device_mesh
        from torch.distributed.fsdp import fully_shard

        self._given = dict(model.named_parameters())
        twin = copy.deepcopy(model, {id(weight): weight for weight in self._given.values()})
        mesh = init_device_mesh(model.device.type, (processes.count(),))
        for module in (*find_blocks(twin), twin):
            borrowed = [w for w in module.parameters() if type(w) is nn.Parameter]
            fully_shard(module, mesh=mesh, reshard_after_forward=True)
            for weight in borrowed:
                weight.data = weight.new_empty(0)
        super().__init__(twin)
        self._sharded = cast(list[Any], self.weights)
        self.weights = [weight.detach().to_local() for weight in self._sharded]

    def gradient_norm(self) -> Tensor:
        for weight, sharded in zip(self.weights, self._sharded, strict=True):
            weight.grad, sharded.grad = sharded.grad.to_local(), None
        square = super().gradient_norm().square()
        processes.all_reduce([square])
        return square.sqrt()

    def whole(self, index: int, part: Tensor) -> Tensor:
        like = self._sharded[index]
        parts = type(like).from_local(
            part.to(like.device),
            like.device_mesh,
            like.placements,
            shape=like.shape,
            stride=like.stride(),
        )
        whole: Tensor = parts.full_tensor()
        # Only the first process saves it, and no device has room for everything.
        return whole.cpu() if processes.is_first() else part

    def part(self, index: int, whole: Tensor) -> Tensor:
        rows = -(-len(whole) // processes.count())
        return whole[processes.rank() * rows :][:rows]

    def finish(self) -> None:
        sharded: dict[str, Any] = dict(self.model.named_parameters())
        for name, weight in self._given.items():
            weight.data = sharded[name].detach().full_tensor()


@contextmanager
def replicated(model: PreTrainedModel, layout: Layout) -> Iterator[Replica]:
    kind = Replica if processes.count() == 1 else FsdpReplica if layout.shard else DdpReplica
    replica = kind(model)
    with recomputing(replica.model, layout.recompute):
        yield replica
    replica.finish()
