"""Settings that change speed and memory but not results.

They come from the environment, where DVC does not look, so changing one reruns nothing.
"""

import os

import torch

from unspan.core.errors import UnspanError


def device() -> torch.device:
    name = os.environ.get("UNSPAN_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")
    usable = ["cpu"]
    if torch.cuda.is_available():
        usable += ["cuda", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    if name not in usable:
        raise UnspanError(
            f"UNSPAN_DEVICE is {name!r}, but torch {torch.__version__} can use only "
            f"{', '.join(usable)} here. Unset it, or choose one of those."
        )
    return torch.device(name)


def micro_batch_tokens(on: torch.device) -> int:
    return _count("UNSPAN_MICRO_BATCH_TOKENS", 2048 if on.type == "cuda" else 512)


def generation_rows() -> int:
    return _count("UNSPAN_GENERATION_ROWS", 64)


def generation_tokens() -> int:
    return _count("UNSPAN_GENERATION_TOKENS", 16384)


def _count(variable: str, default: int) -> int:
    value = os.environ.get(variable) or str(default)
    if not value.isdecimal() or int(value) < 1:
        raise UnspanError(f"{variable} is {value!r}. Set it to a whole number above 0.")
    return int(value)
