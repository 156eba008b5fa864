"""The one error type that reaches users as a message instead of a traceback."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


class UnspanError(Exception):
    """A fault that the user can mend. The message names the cause and the remedy."""


@contextmanager
def exit_on_error() -> Iterator[None]:
    try:
        yield
    except (UnspanError, OSError) as error:
        sys.exit(f"unspan: error: {error}")


def first_line(error: BaseException) -> str:
    """The gist of a library's error, short enough to quote inside one of ours."""
    lines = str(error).strip().splitlines()
    return lines[0].rstrip(".") if lines else type(error).__name__
