"""The methods to compare, and the recipe with one part left out."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any
from unittest.mock import patch

from unspan import api
from unspan.facts.asking import Asker
from unspan.facts.cues import Cue
from unspan.recipe import texts
from unspan.recipe.search import Search

Rows = Sequence[Mapping[str, str]]
METHODS = ("erase", "level", "npo", "none")


def _everywhere(asker: Asker, cue: Cue, answer: str, ended: bool, _: object) -> texts.Spelled:
    return texts.spell(asker, cue, answer, ended, None)


def _rows_alone(search: Search, number: int) -> list[Any]:
    return [] if number else list(search._in_rows())


PARTS: dict[str, Callable[[], AbstractContextManager[object]]] = {
    "nothing": nullcontext,
    "whitening": lambda: patch("unspan.recipe.covariance.DAMPING", 1e6),
    "keys": lambda: patch("unspan.recipe.lessons.spell", _everywhere),
    "neighbours": lambda: patch("unspan.recipe.shield.write_neighbours", return_value=[]),
    "asking": lambda: patch.object(Search, "mistakes", _rows_alone),
    "stand-ins": lambda: patch("unspan.recipe.lessons._corrected", return_value=None),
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
