"""How much memory there is and was used, and a last word before the system kills a stage."""

import ctypes
import os
import resource
import sys
import threading
import time
from pathlib import Path

import psutil

from unspan.core.errors import MEMORY_REMEDY

NEARLY_FULL = 0.9
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # as malloc.h numbers them
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def usable_memory() -> int:
    """In bytes, for this process in all."""
    usable = psutil.virtual_memory().available + _used()
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.is_file() else ""
    return min(usable, int(limit)) if limit.isdecimal() else usable


def peak_memory() -> dict[str, int]:
    """The most bytes that this process has held, on the `host` and on any `gpu`."""
    if sys.platform == "linux":  # whose getrusage would include the parent's peak
        kilobytes = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
        peaks = {"host": 1024 * int(kilobytes)}
    else:
        peaks = {"host": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss}
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        peaks["gpu"] = max(map(torch.cuda.max_memory_reserved, range(torch.cuda.device_count())))
    return peaks


def describe_peaks() -> str:
    peaks = peak_memory()
    on_gpu = f", and {peaks['gpu'] / 1e9:.1f} GB on the GPU" if "gpu" in peaks else ""
    return f"{peaks['host'] / 1e9:.1f} GB{on_gpu}"


def reuse_freed_memory() -> None:
    """Call it before torch is imported.

    Linux would take back each freed tensor and fault the next one in page by page, which costs a
    CPU a good part of every step.
    """
    if sys.platform == "linux":
        os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # torch then asks for huge pages
        if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
            mallopt(_MMAP_THRESHOLD, 2**25)
            mallopt(_TRIM_THRESHOLD, 2**31 - 1)


def watch_memory() -> None:
    threading.Thread(target=warn_when_full, daemon=True).start()


def warn_when_full() -> None:
    while _used() < NEARLY_FULL * usable_memory():
        time.sleep(0.25)
    print(
        f"\nunspan: warning: this stage holds {_used() / 1e9:.1f} GB, nearly all the memory that "
        f"there is. If it is killed, that is why. {MEMORY_REMEDY}",
        file=sys.stderr,
        flush=True,
    )


def _used() -> int:
    """Without mapped files, which the system can drop."""
    memory = psutil.Process().memory_info()
    return int(memory.rss - getattr(memory, "shared", 0))
