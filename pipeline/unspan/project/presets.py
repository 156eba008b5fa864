"""Presets. quick.yaml is a whole params.yaml, and each other is an overlay on what it `extends`.

An overlay's keys and comments take the place of its base's. A mapping is merged key by key, unless
it is tagged `!replace`, and a key tagged `!remove` goes. Those whose names start with _ are not for
`unspan preset`.
"""

import math
import re
from pathlib import Path
from typing import Any

from ruamel.yaml.comments import CommentedMap
from ruamel.yaml.tag import Tag

from unspan.core.errors import UnspanError
from unspan.project.edits import Draft

PRESETS = Path(__file__).resolve().parent.parent / "presets"
OWN_FILES = "_own-files"  # what `unspan init --model` and `unspan.api` start from
FIRST_LINE = (
    "# unspan's settings. docs/params.md lists every key, and an unknown one is an error.\n"
)
MIN_STEPS = 24

# A top-level key with the comment above it. ruamel would give that comment to the key before.
_BLOCK = re.compile(r"^((?:#.*\n)*)((\w+):.*\n(?: .*\n)*)", re.MULTILINE)


def names() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("[!_]*.yaml"))


def require_preset(name: str) -> None:
    if name not in names():
        raise UnspanError(f"There is no preset {name!r}. Choose from {', '.join(names())}.")


def preset_text(name: str) -> str:
    """A whole params.yaml."""
    blocks = (comment + block.text for comment, block in _blocks(name).values())
    # ruamel keeps a comment in its column, whatever value now stands before it.
    return FIRST_LINE + re.sub(r"(?<=\S) +# ", "  # ", "\n".join(blocks))


def fitted_training(width: int, texts: int) -> dict[str, float]:
    """For a user's model of this hidden size, and a count of forget texts.

    The learning rate falls with the width, from 1e-4 at 135M to near the paper's 1e-5 at 7B.
    """
    batch_size = min(texts, 8)
    return {
        "epochs": max(5, math.ceil(MIN_STEPS / math.ceil(texts / batch_size))),
        "lr": float(f"{min(1e-4 * 576 / width, 1e-3):.2g}"),
        "batch_size": batch_size,
    }


def _blocks(name: str) -> dict[str, tuple[str, Draft]]:
    text = (PRESETS / f"{name}.yaml").read_text(encoding="utf-8")
    own = {key: (comment, Draft(body)) for comment, body, key in _BLOCK.findall(text)}
    if "extends" not in own:
        return own
    title, base = own.pop("extends")
    blocks = _blocks(base.blocks["extends"])
    blocks["format"] = title, blocks["format"][1]
    for key, (comment, overlay) in own.items():
        if key in blocks:
            _merge(blocks[key][1].blocks, overlay.blocks)
        inherited, block = blocks.get(key, ("", overlay))
        blocks[key] = comment or inherited, block
    return blocks


def _merge(base: CommentedMap, overlay: CommentedMap) -> None:
    for key, value in overlay.items():
        if _tag(value) == "!remove":
            del base[key]
            continue
        if _tag(value) == "!replace":
            value.yaml_set_ctag(Tag())
            base[key] = value
        elif isinstance(value, CommentedMap) and isinstance(base.get(key), dict):
            _merge(base[key], value)
        else:
            base[key] = value
        if key in overlay.ca.items:
            base.ca.items[key] = overlay.ca.items[key]


def _tag(value: Any) -> str | None:
    return getattr(getattr(value, "tag", None), "value", None)
