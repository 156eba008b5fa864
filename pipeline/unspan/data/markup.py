"""A text with its spans in [[ ]], which is how a person edits them."""

import re
from collections.abc import Sequence
from itertools import pairwise

from unspan.core.tokens import Range

_PIECE = re.compile(r"\\(?P<escaped>[\\\[\]])|(?P<mark>\[\[|\]\])|(?P<plain>.)", re.DOTALL)


def mark(text: str, spans: Sequence[Range]) -> str:
    """The spans are in order and apart. The text's own brackets get a backslash."""
    edges = [0, *(edge for span in spans for edge in span), len(text)]
    pieces = (re.sub(r"[\\\[\]]", r"\\\g<0>", text[a:b]) for a, b in pairwise(edges))
    return "".join(f"[[{piece}]]" if index % 2 else piece for index, piece in enumerate(pieces))


def unmark(marked: str) -> tuple[str, list[Range]]:
    """Raises ValueError where the brackets do not pair up."""
    characters: list[str] = []
    edges: list[int] = []
    for piece in _PIECE.finditer(marked):
        if not piece["mark"]:
            characters.append(piece["escaped"] or piece["plain"])
        elif piece["mark"] == ("]]" if len(edges) % 2 else "[["):
            edges.append(len(characters))
        else:
            raise ValueError(f"a {piece['mark']} stands out of turn")
    if len(edges) % 2:
        raise ValueError("a [[ is never closed")
    spans = zip(edges[::2], edges[1::2], strict=True)
    return "".join(characters), [(start, end) for start, end in spans if start < end]
