"""How much memory there is, and a last word before the system kills a stage for want of it."""

import sys
import threading
import time
from pathlib import Path

import psutil

from unspan.core.errors import MEMORY_REMEDY

NEARLY_FULL = 0.9
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def usable_memory() -> int:
    """In bytes, for this process in all."""
    usable = psutil.virtual_memory().available + _used()
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.is_file() else ""
    return min(usable, int(limit)) if limit.isdecimal() else usable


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
