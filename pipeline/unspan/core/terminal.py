"""Text on its way to the terminal."""

import unicodedata


def printable(text: str) -> str:
    """Control characters in a user's text must not drive the terminal."""
    return "".join(
        repr(c)[1:-1] if unicodedata.category(c) == "Cc" and c not in "\n\t" else c for c in text
    )
