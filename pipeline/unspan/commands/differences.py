"""How far two versions of an artifact are apart, as a relative error."""

import math
from collections.abc import Iterator, Mapping
from pathlib import Path

import polars as pl
import torch
from safetensors.torch import load_file
from torch import Tensor

from unspan.masks.influence.ekfac import Factors


def difference(ours: Path, theirs: Path, start: Path | None = None) -> float:
    """The largest of any file. Weights count by how far they moved from the checkpoint `start`."""
    if ours.is_dir():
        names = {path.name for folder in (ours, theirs) for path in folder.iterdir()}
        return max(difference(ours / name, theirs / name, start) for name in names)
    if not (ours.exists() and theirs.exists()):
        return math.inf
    if ours.suffix == ".parquet":
        return max(_columns(pl.read_parquet(ours), pl.read_parquet(theirs)))
    if ours.suffix == ".safetensors":
        origin = load_file(start / ours.name) if start and (start / ours.name).exists() else {}
        return _relative(*(_meaning(load_file(path), origin) for path in (ours, theirs)))
    return 0.0


def _meaning(tensors: Mapping[str, Tensor], origin: Mapping[str, Tensor]) -> Tensor:
    """Eigenvectors are not unique, so factors count by what they do to a fixed matrix."""
    if "input_basis" not in tensors:
        parts = [tensors[name].double() - origin.get(name, 0) for name in sorted(tensors)]
        return torch.cat([torch.zeros(0), *(part.flatten() for part in parts)])
    parts = []
    for name in sorted(name for name in tensors if name.endswith("eigenvalues")):
        basis = tensors[name.replace("eigenvalues", "output_basis")]
        probe = torch.randn(tensors[name].shape, generator=torch.Generator().manual_seed(0))
        parts.append(Factors(tensors["input_basis"], basis, tensors[name]).solve(probe, 0.1))
    return torch.cat([part.flatten() for part in parts])


def _columns(ours: pl.DataFrame, theirs: pl.DataFrame) -> Iterator[float]:
    """A column that holds no floats counts by the share of its rows that differ."""
    if ours.schema != theirs.schema or len(ours) != len(theirs):
        yield math.inf
        return
    for a, b in zip(ours, theirs, strict=True):
        if a.dtype in (pl.Float64, pl.List(pl.Float64)):
            yield _relative(_numbers(a), _numbers(b))
        else:
            yield int(a.ne_missing(b).sum()) / max(len(a), 1)


def _numbers(column: pl.Series) -> Tensor:
    cells = (cell if isinstance(cell, list) else [cell] for cell in column.to_list())
    return torch.tensor([value or 0.0 for cell in cells for value in cell], dtype=torch.float64)


def _relative(ours: Tensor, theirs: Tensor) -> float:
    if ours.shape != theirs.shape:
        return math.inf
    error = (ours - theirs).norm() / theirs.norm().clamp_min(1e-30)
    return float(error.nan_to_num(math.inf, math.inf))
