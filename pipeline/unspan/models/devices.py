"""Settings that change speed and memory but not results.

They come from the environment, where DVC does not look, so changing one reruns nothing.
"""

import math
import os
from contextlib import suppress

import torch

from unspan.core import processes
from unspan.core.errors import UnspanError
from unspan.core.memory import usable_memory
from unspan.core.settings import count_setting

HEADROOM = 0.92  # of a device's memory, which its allocator never fills without gaps


def device() -> torch.device:
    name = os.environ.get("UNSPAN_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")
    usable = ["cpu"]
    if torch.cuda.is_available():
        usable += ["cuda", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    if ":" in name and processes.count() > 1:
        raise UnspanError(
            f"UNSPAN_DEVICE is {name!r}, but each process needs a device of its own. Unset it, "
            "and choose them with CUDA_VISIBLE_DEVICES."
        )
    if name not in usable:
        raise UnspanError(
            f"UNSPAN_DEVICE is {name!r}, but torch {torch.__version__} can use only "
            f"{', '.join(usable)} here. Unset it, or choose one of those."
        )
    # Without a number, transformers would load every process's model onto the first GPU.
    return torch.device(f"cuda:{torch.cuda.current_device()}" if name == "cuda" else name)


def micro_batch_tokens(on: torch.device) -> int:
    return count_setting("UNSPAN_MICRO_BATCH_TOKENS", 2048 if on.type == "cuda" else 512)


def generation_rows() -> int:
    return count_setting("UNSPAN_GENERATION_ROWS", 64)


def generation_tokens() -> int:
    return count_setting("UNSPAN_GENERATION_TOKENS", 16384)


def steps_between_reads(on: torch.device) -> int:
    """Reading a value from a GPU stalls it, so loops there look up only now and then."""
    return 1 if on.type == "cpu" else 8


def memory_budget(on: torch.device, team: int = 1) -> float:
    """The bytes that each process may plan to fill, the same for all of them.

    `team` counts this machine's processes, if they have not been launched yet.
    """
    if on.type == "cuda":
        found = torch.cuda.mem_get_info(on)[0] + torch.cuda.memory_reserved(on)
    else:
        found = usable_memory() // int(os.environ.get("LOCAL_WORLD_SIZE", team))
    return min(processes.gather(_bytes("UNSPAN_MEMORY_GB") or HEADROOM * found))


def factor_budget() -> float | None:
    return processes.from_first(_bytes("UNSPAN_FACTORS_GB"))


def _bytes(variable: str) -> float | None:
    if not (value := os.environ.get(variable)):
        return None
    with suppress(ValueError):
        if 0 < float(value) < math.inf:
            return 1e9 * float(value)
    raise UnspanError(f"{variable} is {value!r}. Set it to a number above 0, such as 7.5.")
