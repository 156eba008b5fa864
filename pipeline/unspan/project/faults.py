"""Pydantic's complaints about params.yaml, in a user's words."""

import difflib
from itertools import takewhile
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import BaseModel, ValidationError


def explain(error: ValidationError, root: type[BaseModel]) -> str:
    # A misspelt key is also a missing one, and the first says more.
    fault = min(error.errors(), key=lambda details: details["type"] != "extra_forbidden")
    parts, block = _follow(fault["loc"], root)
    key = ".".join(parts)
    if fault["type"] in ("extra_forbidden", "invalid_key"):
        known = list(block.model_fields)
        close = difflib.get_close_matches(parts[-1], known, n=1)
        remedy = f"Did you mean {close[0]}?" if close else f"Known keys: {', '.join(known)}."
        return f"unknown key {key}. {remedy}"
    if fault["loc"][-1:] == ("[key]",):
        return f"{key}: a name must be text. Put it in quotes."
    if fault["type"].startswith("union_tag"):
        context = fault["ctx"]
        key += "." + context["discriminator"].strip("'")
        if "tag" in context:
            return f"{key} is {context['tag']!r}. It should be one of {context['expected_tags']}."
    if fault["type"] in ("missing", "union_tag_not_found"):
        return f"{key} is missing. Add it."
    if fault["type"] == "value_error":
        return f"{key + ': ' if key else ''}{fault['ctx']['error']}."
    if key == "format" and isinstance(fault["input"], int):
        return f"it has format {fault['input']!r}, and this unspan reads format 1. Upgrade unspan."
    not_a_block = fault["type"] in ("model_type", "model_attributes_type")
    expected = "It should hold keys and values" if not_a_block else fault["msg"]
    return f"{key or 'the file'} is {fault['input']!r}. {expected.replace('Input', 'It')}."


def _follow(
    location: tuple[int | str, ...], root: type[BaseModel]
) -> tuple[list[str], type[BaseModel]]:
    """The keys that a location passes, and the last block that it enters.

    Where a block has several kinds, pydantic names the kind as if it were one more key.
    """
    keys, block = [], root
    at: Any = root
    for part in takewhile(lambda part: part != "[key]", location):
        at = get_args(at)[0] if get_origin(at) is Annotated else at
        at = get_args(at)[0] if NoneType in get_args(at) else at
        if get_origin(at) in (Union, UnionType):
            at = next(kind for kind in get_args(at) if part in _tags(kind))
            continue
        keys.append(str(part))
        if isinstance(at, type) and issubclass(at, BaseModel):
            block, field = at, at.model_fields.get(str(part))
            at = field and field.annotation
        else:
            at = get_args(at)[-1] if get_args(at) else None
    return keys, block


def _tags(kind: type[BaseModel]) -> tuple[str, ...]:
    return get_args((kind.model_fields.get("method") or kind.model_fields["source"]).annotation)
