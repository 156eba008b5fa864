"""Sophia, as SOUL (Jia et al. 2024) runs it for unlearning."""

from collections.abc import Iterable
from typing import Any

import torch

BETAS = (0.9, 0.95)
# SOUL leaves Sophia's batch size at its default, whatever the real one is.
BATCH_SIZE = 5120


class Sophia(torch.optim.Optimizer):
    """A clipped Newton step, with the mean squared gradient standing in for the curvature."""

    def __init__(self, groups: Iterable[dict[str, Any]], lr: float, rho: float) -> None:
        super().__init__(groups, {"lr": lr, "rho": rho, "weight_decay": 0.0})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for parameter in (p for p in group["params"] if p.grad is not None):
                state, gradient = self.state[parameter], parameter.grad
                if not state:
                    state.update(m=torch.zeros_like(parameter), h=torch.zeros_like(parameter))
                state["h"].mul_(BETAS[1]).addcmul_(gradient, gradient, value=1 - BETAS[1])
                # β₁ is squared because SOUL applies its momentum update twice a step.
                state["m"].lerp_(gradient, 1 - BETAS[0] ** 2)
                curvature = state["h"].mul(group["rho"] * BATCH_SIZE).add_(1e-15)
                parameter.mul_(1 - group["lr"] * group["weight_decay"])
                parameter.sub_(state["m"].div(curvature).clamp_(-1, 1), alpha=group["lr"])
