"""Changes to params.yaml that keep its comments."""

from __future__ import annotations

import io
import re
from contextlib import suppress
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from unspan.core.errors import UnspanError
from unspan.core.files import read_text

if TYPE_CHECKING:
    from unspan.project.params import Params


_NAMES = (".sheet", ".config", ".split", ".revision")  # text, even if all digits
_HEADING = re.compile(r"^((?:(?:#.*)?\n)+)(\w+:)", re.MULTILINE)  # what is above a top-level key


class Draft:
    def __init__(self, text: str) -> None:
        self._yaml = YAML()
        self._yaml.width, self._yaml.preserve_quotes = 4096, True
        self._yaml.representer.add_representer(
            type(None), lambda dumper, _: dumper.represent_scalar("tag:yaml.org,2002:null", "null")
        )
        self.blocks, self._headings = self._yaml.load(text), _HEADING.findall(text)

    @classmethod
    def of(cls, path: Path) -> Self:
        return cls(read_text(path))

    def remove(self, key: str) -> None:
        *path, last = key.split(".")
        del reduce(getitem, path, self.blocks)[last]

    def set(self, key: str, value: Any) -> None:
        *path, last = key.split(".")
        block = self.blocks
        for part in path:
            if block.get(part) is None:
                block[part] = {}
            if not isinstance(block := block[part], dict):
                raise UnspanError(f"{key} cannot be set, since {part} holds a value and no keys.")
        block[last] = value

    def assign(self, assignment: str) -> None:
        """From KEY=VALUE. The value is text, unless it is one word, quoted or in brackets."""
        key, equals, value = assignment.partition("=")
        parsed, word = value, re.fullmatch(r"[\w.+-]+", value) and not key.endswith(_NAMES)
        if word or value.startswith(("'", '"', "[", "{")):
            with suppress(YAMLError, ValueError):
                parsed = YAML(typ="safe", pure=True).load(value)
        if not equals:
            raise UnspanError(f"--set takes KEY=VALUE, such as unlearn.lr=5e-5, not {assignment}.")
        self.set(key.lstrip("+"), parsed)

    @property
    def text(self) -> str:
        output = io.StringIO()
        self._yaml.dump(self.blocks, output)
        tidy = text = output.getvalue()
        # ruamel gives a heading to the block before it, and so writes that block's new keys below.
        for heading, key in self._headings:
            misplaced = rf"^({re.escape(heading)})((?: .*\n)+)(?={key})"
            tidy = re.sub(misplaced, r"\2\1", tidy, flags=re.MULTILINE)
        # A blank line may also be part of a value.
        return tidy if tidy == text or YAML().load(tidy) == YAML().load(text) else text

    def validated(self) -> Params:
        from unspan.project.params import parse_params  # slow to import, for `unspan --help`

        return parse_params(YAML(typ="safe", pure=True).load(self.text))
