"""What the listed codes have in common, such as a mail domain or the first digits of a number.

A model writes those parts for anybody. To change them for one subject takes a large step, which
harms much else and hides nothing.
"""

from collections import Counter
from collections.abc import Iterable

import regex

from unspan.facts.values import Value

PEERS = 3  # the fewest codes that show a convention. They must be half of those of their shape too
OWN_DIGITS = 4  # a number keeps at least this many of its own


def conventional(code: str, listed: Iterable[Value]) -> str:
    """The made-up code, with the parts that most listed codes of its shape have."""
    peers = [value.text for value in listed if _shape(value.text) == _shape(code)]
    if "@" in code:
        domain = _usual([text.rpartition("@")[2] for text in peers])
        return f"{code.rpartition('@')[0]}@{domain}" if domain else code
    starts = (_usual([text[:n] for text in peers]) for n in range(len(code) - OWN_DIGITS, 0, -1))
    start = next(filter(None, starts), "")
    return start + code[len(start) :]


def _shape(code: str) -> str:
    return "@" if "@" in code else regex.sub(r"\p{L}+", "a", regex.sub(r"\d", "0", code))


def _usual(parts: list[str]) -> str | None:
    common = (part for part, n in Counter(parts).most_common(1) if n >= max(PEERS, len(parts) / 2))
    return next(common, None)
