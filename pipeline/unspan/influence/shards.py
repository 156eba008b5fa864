"""Gradients and factors on disk, in files small enough to load one layer at a time."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from torch import Tensor

from unspan.core.progress import progress
from unspan.influence.ekfac import Factors, Groups
from unspan.influence.layers import Layer
from unspan.storage.files import replacing
from unspan.storage.tensors import read_tensors, write_tensors


def write_gradient(folder: Path, layers: Sequence[Layer], gradient: Mapping[str, Tensor]) -> None:
    for layer in layers:
        write_tensors(_shard(folder, layer), {name: gradient[name] for name in layer.parameters()})


def read_gradient(folder: Path, layer: Layer) -> Tensor:
    return layer.to_matrix(_read(folder, layer))


def write_factors(folder: Path, groups: Groups, factors: Mapping[str, Factors]) -> None:
    """One file for each group, named after its first layer, so a shared basis is stored once."""
    with replacing(folder) as scratch:
        for group in groups:
            tensors = {"input_basis": factors[group[0].name].input_basis}
            for layer in group:
                tensors[f"{layer.name}.output_basis"] = factors[layer.name].output_basis
                tensors[f"{layer.name}.eigenvalues"] = factors[layer.name].eigenvalues
            write_tensors(_shard(scratch, group[0]), tensors)


def read_factors(folder: Path, groups: Groups) -> Iterator[tuple[Layer, Factors]]:
    with progress("factors", sum(map(len, groups)), "layer") as bar:
        for group in groups:
            tensors = _read(folder, group[0])
            for layer in group:
                own = (tensors[f"{layer.name}.{part}"] for part in ("output_basis", "eigenvalues"))
                yield layer, Factors(tensors["input_basis"], *own)
                bar.update()


def _shard(folder: Path, layer: Layer) -> Path:
    return folder / f"{layer.name}.safetensors"


def _read(folder: Path, layer: Layer) -> dict[str, Tensor]:
    return read_tensors(_shard(folder, layer), str(layer.module.weight.device))
