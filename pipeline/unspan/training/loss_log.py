"""Each step's losses, which stay on the device until several steps can be read at once."""

import math

import torch
from torch import Tensor

from unspan.core.errors import UnspanError
from unspan.core.history import History
from unspan.training.schedule import Step


class LossLog:
    def __init__(self, history: History, device: torch.device) -> None:
        self.history = history
        self.unread: list[tuple[Step, list[str], Tensor]] = []
        self.broken = torch.zeros((), dtype=torch.bool, device=device)  # by any step so far

    def add(self, step: Step, losses: dict[str, Tensor], gradient_norm: Tensor) -> None:
        values = torch.stack([*losses.values(), gradient_norm])
        self.broken |= ~values.isfinite().all()
        self.unread.append((step, list(losses), values))

    def read(self) -> History:
        if self.unread:
            numbers = iter(torch.cat([values for *_, values in self.unread]).tolist())
            for step, names, _ in self.unread:
                losses = {name: next(numbers) for name in names}
                for name, loss in losses.items():
                    require_finite(f"{name} loss", loss, step)
                require_finite("gradient", next(numbers), step)
                self.history.append(
                    {"step": step.number, "epoch": step.epoch, "lr": step.lr, **losses}
                )
            self.unread.clear()
        return self.history


def require_finite(name: str, value: float, step: Step) -> None:
    if not math.isfinite(value):
        raise UnspanError(
            f"The {name} is {value} at step {step.number + 1}, so training stopped and saved "
            "nothing. Lower `lr`, train for fewer `epochs`, or use `compute_dtype: float32`."
        )
