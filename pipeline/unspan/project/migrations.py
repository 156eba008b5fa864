"""What `unspan upgrade` changes in the params of an earlier release. No result depends on it."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pydantic_core import PydanticCustomError

from unspan.masks.votes import ignores_tau
from unspan.objectives.run import unused_keys
from unspan.project.stages import look_up

# In release 0.1 these two benchmarks shared their keys.
_OTHERS_KEYS = {"fictional": ("hub", "revision", "forget_split", "retain_split"), "tofu": ("seed",)}


def keys_without_effect(params: Any) -> Iterator[str]:
    """Release 0.1 ignored them, and later ones refuse them. A fault is left to validation."""

    def block(dotted: str) -> dict[str, Any]:
        return found if isinstance(found := look_up(params, dotted), dict) else {}

    others = _OTHERS_KEYS.get(str(look_up(params, "data.source")), ())
    yield from (f"data.{key}" for key in others if key in block("data"))
    for name in block("selectors"):
        if ignores_tau(block(f"selectors.{name}")):
            yield f"selectors.{name}.tau"
    for name in block("runs"):
        with suppress(PydanticCustomError):
            unused = unused_keys(block(f"runs.{name}"), block("unlearn"))
            yield from (f"runs.{name}.{key}" for key in unused)
