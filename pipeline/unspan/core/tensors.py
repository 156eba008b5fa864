"""Tensors on disk: safetensors files with a header, and a store for use within a stage."""

import tempfile
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from unspan.core.files import HEADER_KEY, damaged, header, read_header, replacing, require


def write_tensors(path: Path, tensors: Mapping[str, Tensor], **fields: Any) -> None:
    # One metadata key only: with several, their order and so the file's bytes vary.
    with replacing(path) as scratch:
        packed = {name: tensor.contiguous() for name, tensor in tensors.items()}
        save_file(packed, scratch, metadata={HEADER_KEY: header(**fields)})


def read_tensors(path: Path, device: str = "cpu") -> dict[str, Tensor]:
    return read_with_fields(path, device)[0]


def read_with_fields(path: Path, device: str = "cpu") -> tuple[dict[str, Tensor], dict[str, Any]]:
    try:
        with safe_open(require(path), framework="pt", device=device) as file:
            fields = read_header((file.metadata() or {}).get(HEADER_KEY), path)
            names = file.keys()
            return {name: file.get_tensor(name) for name in names}, fields
    except SafetensorError as error:
        raise damaged(path, error) from error


class DiskTensors:
    """Tensors that wait on disk for a later pass, so that memory does not grow with the texts."""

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
def disk_tensors() -> Iterator[DiskTensors]:
    """The file has no name, so even a killed process leaves nothing behind."""
    with tempfile.TemporaryFile() as file:
        yield DiskTensors(file)


def _bytes(tensor: Tensor) -> memoryview:
    return tensor.flatten().view(torch.uint8).numpy().data
