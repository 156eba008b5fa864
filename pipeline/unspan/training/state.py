"""All that training has changed, as named tensors: the weights and the optimizer's moments."""

import torch
from torch import Tensor


def training_state(optimizer: torch.optim.Optimizer) -> dict[str, Tensor]:
    moments = optimizer.state_dict()["state"]
    return {
        f"{index}.{name}": tensor
        for index, parameter in enumerate(_parameters(optimizer))
        for name, tensor in {"weight": parameter.detach(), **moments.get(index, {})}.items()
    }


@torch.no_grad()
def restore_state(optimizer: torch.optim.Optimizer, tensors: dict[str, Tensor]) -> None:
    """It empties `tensors`, so that they are not held twice."""
    parameters = _parameters(optimizer)
    moments: dict[int, dict[str, Tensor]] = {}
    while tensors:
        key, tensor = tensors.popitem()
        index, name = key.split(".")
        if name == "weight":
            parameters[int(index)].copy_(tensor)
        else:
            moments.setdefault(int(index), {})[name] = tensor.clone()
    optimizer.load_state_dict(optimizer.state_dict() | {"state": moments})


def _parameters(optimizer: torch.optim.Optimizer) -> list[Tensor]:
    return [parameter for group in optimizer.param_groups for parameter in group["params"]]
