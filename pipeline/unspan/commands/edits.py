"""Changes to params.yaml that keep its comments."""

import io
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from unspan.core.errors import UnspanError
from unspan.project.params import Params, parse_params
from unspan.storage.files import read_text

_NAMES = (".sheet", ".config", ".split", ".revision")  # text, even if all digits


class Draft:
    def __init__(self, path: Path) -> None:
        self._yaml = YAML()
        self._yaml.width, self._yaml.preserve_quotes = 4096, True
        self._yaml.representer.add_representer(
            type(None), lambda dumper, _: dumper.represent_scalar("tag:yaml.org,2002:null", "null")
        )
        self.blocks = self._yaml.load(read_text(path))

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
        return output.getvalue()

    def validated(self) -> Params:
        return parse_params(YAML(typ="safe", pure=True).load(self.text))
