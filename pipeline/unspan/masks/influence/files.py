"""Gradients and factors on disk, in files small enough to load one layer at a time."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from itertools import compress
from pathlib import Path

from torch import Tensor

from unspan.core import processes
from unspan.core.files import replacing
from unspan.core.processes import progress
from unspan.core.tensors import read_tensors, write_tensors
from unspan.masks.influence.ekfac import Fit
from unspan.models.layers import Group, Layer


def write_gradient(folder: Path, layers: Sequence[Layer], gradient: Mapping[str, Tensor]) -> None:
    for layer in layers:
        write_tensors(_shard(folder, layer), {name: gradient[name] for name in layer.parameters()})


def read_gradient(folder: Path, layer: Layer) -> Tensor:
    return layer.to_matrix(_read(folder, layer))


def write_fit(folder: Path, group: Group, fit: Fit) -> None:
    """One file for each group, named after its first layer, so a shared basis is stored once."""
    write_tensors(_shard(folder, group[0]), fit)


def unfitted(folder: Path, groups: Sequence[Group]) -> list[Group]:
    missing = processes.from_first([not _shard(folder, group[0]).exists() for group in groups])
    return list(compress(groups, missing))


def move_fits(folder: Path, destination: Path, groups: Sequence[Group]) -> None:
    """By name, since a killed write may have left a file beside them."""
    with replacing(destination) as scratch:
        scratch.mkdir()
        for group in groups:
            shutil.move(_shard(folder, group[0]), scratch)


def read_fits(folder: Path, groups: Sequence[Group]) -> Iterator[tuple[Group, Fit]]:
    with progress("factors", len(groups), "group") as bar:
        for group in groups:
            yield group, _read(folder, group[0])
            bar.update()


def _shard(folder: Path, layer: Layer) -> Path:
    return folder / f"{layer.name}.safetensors"


def _read(folder: Path, layer: Layer) -> dict[str, Tensor]:
    return read_tensors(_shard(folder, layer), str(layer.module.weight.device))


def read_difference(folder: Path, layer: Layer) -> Tensor:
    """ḡ_f − ḡ_r, from the folder that the `gradients` stage wrote."""
    return read_gradient(folder / "forget", layer) - read_gradient(folder / "retain", layer)
