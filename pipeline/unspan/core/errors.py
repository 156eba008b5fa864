"""The one error type that reaches users as a message instead of a traceback."""

import errno
import io
import os
import sys
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager

MEMORY_REMEDY = (
    "Close other programs; lower UNSPAN_MEMORY_GB, UNSPAN_MICRO_BATCH_TOKENS and "
    "UNSPAN_GENERATION_TOKENS; or unlearn with `lora`."
)
# Libraries in Rust and C++ report these in their own error types, so go by the words.
_NO_SPACE = tuple(os.strerror(code).lower() for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG))
_NO_MEMORY = ("out of memory", "can't allocate memory", "cannot allocate memory", "bad_alloc")


class UnspanError(Exception):
    """A fault that the user can mend. The message names the cause and the remedy."""


@contextmanager
def exit_on_error() -> Iterator[None]:
    if isinstance(sys.stdout, io.TextIOWrapper):  # whose encoding may lack a user's letters
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        yield
    except Exception as error:
        if not (shortage := _shortage(error)) and not isinstance(error, UnspanError | OSError):
            raise
        sys.exit(f"unspan: error: {printable(shortage or str(error))}")


def first_line(error: BaseException) -> str:
    """The gist of a library's error, short enough to quote inside one of ours."""
    lines = str(error).strip().splitlines()
    return lines[0].rstrip(".") if lines else type(error).__name__


def _shortage(error: BaseException | None) -> str | None:
    """Also where it was the cause of another error, whose remedy would mislead."""
    if error is None:
        return None
    words = "" if isinstance(error, UnspanError) else str(error).lower()
    if any(sign in words for sign in _NO_SPACE):
        return (
            f"The disk has no room ({first_line(error)}). Nothing half-written was kept. Free "
            "some, for example with `dvc gc --workspace`, and run this again; `unspan check` says "
            "how much is needed."
        )
    if isinstance(error, MemoryError) or any(sign in words for sign in _NO_MEMORY):
        return (
            f"There is too little memory ({first_line(error)}). {MEMORY_REMEDY} `unspan check` "
            "says what each stage needs."
        )
    return _shortage(error.__cause__)


def printable(text: str) -> str:
    """Control characters in a user's text must not drive the terminal."""
    return "".join(
        repr(c)[1:-1] if unicodedata.category(c) == "Cc" and c not in "\n\t" else c for c in text
    )
