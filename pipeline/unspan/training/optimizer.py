"""The optimizer's step, with AdamW or Sophia, and the state that a snapshot keeps of it."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from unspan.training.replicas import Replica
from unspan.training.settings import TrainingSettings

SOPHIA_BETAS = (0.9, 0.95)
# SOUL leaves Sophia's batch size at its default, whatever the real one is.
SOPHIA_BATCH_SIZE = 5120


class Updater:
    """With `offload`, each weight has an optimizer whose moments visit the device for its step."""

    def __init__(self, replica: Replica, settings: TrainingSettings, offload: bool) -> None:
        self.replica, self.settings, self.offload = replica, settings, offload
        parts = [[weight] for weight in replica.weights] if offload else [replica.weights]
        self.optimizers = [_optimizer(part, settings) for part in parts]

    def step(self, lr: float, norm: Tensor, skip: Tensor) -> None:
        """Clipping and skipping happen inside the fused step, and read nothing from the device."""
        limit = self.settings.max_grad_norm
        divisor = ((norm + 1e-6) / limit).clamp_min(1).float() if limit else None
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = lr
            # The two attributes by which torch's GradScaler directs a fused optimizer.
            vars(optimizer).update(grad_scale=divisor, found_inf=skip.float())
            with self._on_device(optimizer):
                optimizer.step()
            optimizer.zero_grad()

    def state(self) -> dict[str, Tensor]:
        """Whole tensors, so that another number of processes can go on from them."""
        return {
            f"{index}.{name}": self.replica.whole(index, tensor) if tensor.ndim else tensor
            for index, (weight, moments) in enumerate(self._moments())
            for name, tensor in {"weight": weight.detach(), **moments}.items()
        }

    @torch.no_grad()
    def restore(self, tensors: dict[str, Tensor]) -> None:
        """It empties `tensors`, so that they are not held twice."""
        known = list(self._moments())
        while tensors:
            key, tensor = tensors.popitem()
            index, name = key.split(".")
            weight, moments = known[int(index)]
            tensor = self.replica.part(int(index), tensor) if tensor.ndim else tensor
            if name == "weight":
                weight.copy_(tensor)
            else:
                moments[name] = tensor.to("cpu" if self.offload else weight.device, copy=True)

    def _moments(self) -> Iterator[tuple[Tensor, dict[str, Tensor]]]:
        for index, weight in enumerate(self.replica.weights):
            yield weight, self.optimizers[index if self.offload else 0].state[weight]

    @contextmanager
    def _on_device(self, optimizer: torch.optim.Optimizer) -> Iterator[None]:
        if not self.offload:
            yield
            return
        (weight,) = (weight for group in optimizer.param_groups for weight in group["params"])
        moments = optimizer.state[weight]
        homes = dict(moments)
        moments.update({name: home.to(weight.device, copy=True) for name, home in homes.items()})
        yield
        for name, moment in moments.items():
            moments[name] = homes[name].copy_(moment) if name in homes else moment.cpu()


def _optimizer(weights: Sequence[Tensor], settings: TrainingSettings) -> torch.optim.Optimizer:
    # Biases and norms, the vectors, are not decayed.
    groups: list[dict[str, Any]] = [
        {"params": [w for w in weights if w.ndim > 1], "weight_decay": settings.weight_decay},
        {"params": [w for w in weights if w.ndim <= 1], "weight_decay": 0.0},
    ]
    if settings.optimizer == "sophia":
        return Sophia(groups, settings.lr, settings.rho)
    return torch.optim.AdamW(groups, lr=settings.lr, fused=True)


class Sophia(torch.optim.Optimizer):
    """Sophia, as SOUL (Jia et al. 2024) runs it for unlearning.

    It takes a clipped Newton step, with the mean squared gradient standing in for the curvature.
    """

    # As for torch's fused optimizers: what divides the gradients, and 1 to leave the weights be.
    grad_scale: Tensor | None = None
    found_inf: Tensor | None = None

    def __init__(self, groups: Iterable[dict[str, Any]], lr: float, rho: float) -> None:
        super().__init__(groups, {"lr": lr, "rho": rho, "weight_decay": 0.0})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        """It overwrites the gradients, and so needs no memory of its own."""
        for group in self.param_groups:
            for parameter in (p for p in group["params"] if p.grad is not None):
                state, gradient = self.state[parameter], parameter.grad
                if not state:
                    state.update(m=torch.zeros_like(parameter), h=torch.zeros_like(parameter))
                if self.grad_scale is not None:
                    gradient.div_(self.grad_scale)
                state["h"].mul_(SOPHIA_BETAS[1]).addcmul_(
                    gradient, gradient, value=1 - SOPHIA_BETAS[1]
                )
                # β₁ is squared because SOUL applies its momentum update twice a step.
                state["m"].lerp_(gradient, 1 - SOPHIA_BETAS[0] ** 2)
                curvature = torch.mul(state["h"], group["rho"] * SOPHIA_BATCH_SIZE, out=gradient)
                move = torch.div(state["m"], curvature.add_(1e-15), out=gradient).clamp_(-1, 1)
                move.add_(parameter, alpha=group["weight_decay"])
                if self.found_inf is not None:
                    move.masked_fill_(self.found_inf.bool(), 0)
                parameter.sub_(move, alpha=group["lr"])
