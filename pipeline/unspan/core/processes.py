"""The processes that share a stage's work. In a process that is alone, these change nothing.

Every process must call them in the same order. Stages that need no torch import this too, so torch
is imported only once there are several.
"""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import islice
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

from tqdm import tqdm

if TYPE_CHECKING:
    from torch import Tensor

T = TypeVar("T")
R = TypeVar("R")

NEIGHBOURS = 32  # items in a row that one process takes, since neighbours share tokens
PATIENCE = timedelta(days=1)  # the others wait while the first saves a checkpoint


@dataclass
class _Team:
    rank: int = 0
    count: int = 1
    hosts: Any = None  # a group for Python objects, which passes them without waiting for a GPU


_team = _Team()


def join(cpu: bool) -> None:
    """Meet the processes that the launcher started beside this one."""
    from accelerate import PartialState
    from torch import distributed

    state = PartialState(cpu=cpu, timeout=PATIENCE)
    _team.rank, _team.count = state.process_index, state.num_processes
    if _team.count > 1:
        _team.hosts = distributed.new_group(backend="gloo", timeout=PATIENCE)


def leave() -> None:
    if _team.count > 1:
        from torch import distributed

        distributed.barrier(_team.hosts)
        distributed.destroy_process_group()


def count() -> int:
    return _team.count


def rank() -> int:
    return _team.rank


def is_first() -> bool:
    """The first process alone writes files."""
    return _team.rank == 0


def share(items: Sequence[T]) -> list[T]:
    """This process's items, in order."""
    return [items[index] for index in _places(len(items), _team.rank)]


def parallel_map(work: Callable[[list[T]], Sequence[R]], items: Sequence[T]) -> list[R]:
    """What `work(items)` would give, one result for each item, with each process doing a share."""
    mine = share(items)
    results: dict[int, R] = {}
    for process, theirs in enumerate(gather(work(mine) if mine else [])):
        results.update(zip(_places(len(items), process), theirs, strict=True))
    return [results[index] for index in range(len(items))]


def rounds(items: Iterable[T], each: int = 1) -> Iterator[list[T]]:
    """`each` items for each process at a time. The last round may be short."""
    waiting = iter(items)
    while items := list(islice(waiting, each * _team.count)):
        yield items


def gather(value: T) -> list[T]:
    """Every process's value."""
    values = [value] * _team.count
    if _team.count > 1:
        from torch import distributed

        distributed.all_gather_object(values, value, _team.hosts)
    return values


def from_first(value: T) -> T:
    """The first process's value."""
    return gather(value)[0]


def all_reduce(tensors: Iterable["Tensor"]) -> None:
    """Each tensor becomes its sum over the processes."""
    if _team.count > 1:
        from torch import distributed

        for tensor in tensors:
            distributed.all_reduce(tensor)


def broadcast(process: int, tensor: "Tensor") -> None:
    """Every process's tensor becomes a copy of that of `process`."""
    if _team.count > 1:
        from torch import distributed

        distributed.broadcast(tensor, process)


def _places(total: int, process: int) -> Iterator[int]:
    pieces = _team.count * -(-total // (_team.count * NEIGHBOURS))
    for piece in range(process, pieces, _team.count):
        yield from range(piece * total // pieces, (piece + 1) * total // pieces)


def progress(label: str, total: int, unit: str = "text", done: int = 0) -> "tqdm[NoReturn]":
    """A progress bar, which only the first process draws."""
    # A log file keeps every redraw, so redraw rarely there.
    interval = 0.5 if sys.stderr.isatty() else 20
    return tqdm(
        desc=label,
        total=total,
        initial=done,
        unit=unit,
        mininterval=interval,
        maxinterval=60,
        ncols=100,
        disable=not is_first(),
    )
