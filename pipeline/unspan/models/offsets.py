"""From the offsets of tokens in a rendered string to their ranges in an example's text."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import accumulate

from unspan.core.tokens import Range


def ranges_in_text(offsets: Sequence[Range], text_start: int, length: int) -> tuple[Range, ...]:
    """Where the string holds the text as it is."""
    ranges, reached = [], 0
    for offset in offsets:
        start, end = (min(max(edge - text_start, 0), length) for edge in offset)
        # Some tokenizers leave a token's leading space out of its offsets. Give it back.
        ranges.append((min(start, reached), end))
        reached = end
    return tuple(ranges)


def aligned(offsets: Sequence[Range], rendered: str, text: str) -> list[Range]:
    """Where it holds the text in other markup. A token of that markup gets an empty range."""
    pieces = [re.findall(r"\w+|\W", own) for own in (rendered, text)]
    theirs, ours = ([0, *accumulate(map(len, own))] for own in pieces)
    blocks = SequenceMatcher(None, pieces[0], pieces[1], autojunk=False).get_matching_blocks()[:-1]
    shared = [(0, 0, 0), *((theirs[a], ours[b], ours[b + size]) for a, b, size in blocks)]

    def place(offset: int) -> int:
        start, first, last = shared[bisect_right(shared, max(offset, 0), key=lambda x: x[0]) - 1]
        return min(first + max(offset, 0) - start, last)

    return [(place(start), place(end)) for start, end in offsets]
