"""Tensors that wait on disk for a later pass, so that memory does not grow with the examples."""

import tempfile
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import IO

import torch
from torch import Tensor


class Spill:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._places: dict[Hashable, tuple[int, torch.Size, torch.dtype]] = {}
        self.size = 0

    def put(self, key: Hashable, tensor: Tensor) -> None:
        self._places[key] = self._file.seek(self.size), tensor.shape, tensor.dtype
        self.size += self._file.write(_bytes(tensor.cpu().contiguous()))

    def get(self, key: Hashable, device: torch.device) -> Tensor:
        start, shape, dtype = self._places[key]
        tensor = torch.empty(shape, dtype=dtype, pin_memory=device.type == "cuda")
        self._file.seek(start)
        self._file.readinto(_bytes(tensor))  # type: ignore[attr-defined]
        return tensor.to(device, non_blocking=True)


@contextmanager
def spilling() -> Iterator[Spill]:
    """The file has no name, so even a killed process leaves nothing behind."""
    with tempfile.TemporaryFile() as file:
        yield Spill(file)


def _bytes(tensor: Tensor) -> memoryview:
    return tensor.flatten().view(torch.uint8).numpy().data
