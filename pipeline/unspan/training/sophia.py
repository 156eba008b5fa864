"""Sophia, as SOUL (Jia et al. 2024) runs it for unlearning."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

BETAS = (0.9, 0.95)
# SOUL leaves Sophia's batch size at its default, whatever the real one is.
BATCH_SIZE = 5120


class Sophia(torch.optim.Optimizer):
    """A clipped Newton step, with the mean squared gradient standing in for the curvature."""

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
                state["h"].mul_(BETAS[1]).addcmul_(gradient, gradient, value=1 - BETAS[1])
                # β₁ is squared because SOUL applies its momentum update twice a step.
                state["m"].lerp_(gradient, 1 - BETAS[0] ** 2)
                curvature = torch.mul(state["h"], group["rho"] * BATCH_SIZE, out=gradient)
                move = torch.div(state["m"], curvature.add_(1e-15), out=gradient).clamp_(-1, 1)
                move.add_(parameter, alpha=group["weight_decay"])
                if self.found_inf is not None:
                    move.masked_fill_(self.found_inf.bool(), 0)
                parameter.sub_(move, alpha=group["lr"])
