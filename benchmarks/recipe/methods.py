"""The methods to compare, and the recipe with one part left out."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any
from unittest.mock import patch

from unspan import api
from unspan.recipe.lessons import Teacher

Rows = Sequence[Mapping[str, str]]
METHODS = ("erase", "level", "npo", "none")

PARTS: dict[str, Callable[[], AbstractContextManager[object]]] = {
    "nothing": nullcontext,
    "whitening": lambda: patch("unspan.recipe.constants.DAMPING", 1e6),
    "keys": lambda: patch("unspan.recipe.lessons._keys", lambda text, _: text.after_template),
    "counterparts": lambda: patch("unspan.recipe.erasing.counterparts", return_value={}),
    "general": lambda: patch.multiple(
        "unspan.recipe.keeping", _general=lambda *_: (), _about_any_words=lambda *_: ()
    ),
    "switch": lambda: patch("unspan.recipe.erasing.make_switch", return_value=None),
    "wordings": lambda: patch.object(Teacher, "refusals", lambda *_: ()),
    "variants": lambda: patch.object(Teacher, "variants", lambda *_: ()),
    "asking": lambda: patch("unspan.recipe.rounds.answered", return_value=[]),
}


def apply(method: str, inputs: tuple[Any, Any, Rows, Rows], **settings: Any) -> None:
    """`inputs` are the model, its tokenizer, and the forget and retain rows."""
    if method == "erase":
        api.unlearn(*inputs, **settings)
    elif method == "level":
        spans = api.find_spans(*inputs, scorer="unspan", seed=settings["seed"])
        api.unlearn(*inputs, spans, objective="level", **settings)
    elif method == "npo":
        settings = {"beta": 0.1, "retain_weight": 12.0} | settings
        api.unlearn(*inputs, objective="npo", **settings)
