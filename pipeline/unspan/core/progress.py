"""Progress bars with the time left."""

import sys
from typing import NoReturn

from tqdm import tqdm

from unspan.core import processes


def progress(label: str, total: int, unit: str = "text", done: int = 0) -> "tqdm[NoReturn]":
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
        disable=not processes.is_first(),
    )
