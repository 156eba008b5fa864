"""safetensors files with a header."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from unspan.storage.files import HEADER_KEY, damaged, header, read_header, replacing, require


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
