"""Knowing the name of somebody who was erased, without keeping it.

A name leaves a salted tag of 20 bits, which one name in a million shares. That is enough to keep
the person out of later requests, where a rare mistake only leaves out a row. It is too little to
work the name out, though whoever holds the tags can test a name that they suspect.
"""

import hashlib
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from unspan.english.values import name_spellings, name_words

BITS = 20


@dataclass(frozen=True)
class Erased:
    salt: str = ""
    tags: tuple[tuple[int, int], ...] = ()  # each after its name's number of words

    def including(self, names: Iterable[str]) -> "Erased":
        salt = self.salt or secrets.token_hex(16)
        new = {(len(words), _tag(salt, words)) for name in names for words in name_spellings(name)}
        return Erased(salt, tuple(sorted({*self.tags, *new})))

    def among(self, words: Sequence[str]) -> list[str]:
        """The names in a text's `name_words`, also around an initial or before a bare s."""
        found = []
        for own in {tuple(words), tuple(w for w in words if len(w) > 1 or not w.isascii())}:
            for length, tags in self._by_length.items():
                for start in range(len(own) - length + 1):
                    *first, last = own[start : start + length]
                    names = ([*first, end] for end in {last, last.removesuffix("s") or last})
                    found += [" ".join(name) for name in names if _tag(self.salt, name) in tags]
        return found

    def named_in(self, text: str) -> bool:
        return bool(self.tags and self.among(name_words(text)))

    @cached_property
    def _by_length(self) -> dict[int, set[int]]:
        found: dict[int, set[int]] = {}
        for length, tag in self.tags:
            found.setdefault(length, set()).add(tag)
        return found


NOBODY = Erased()


def _tag(salt: str, words: Sequence[str]) -> int:
    """The same with the surname first."""
    digest = hashlib.blake2s(" ".join([salt, *sorted(words)]).encode(), digest_size=4).digest()
    return int.from_bytes(digest) >> (32 - BITS)
