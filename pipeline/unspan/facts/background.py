"""What is known about a request besides its rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from unspan.core.settings import Dtype
from unspan.corpus.erased import NOBODY, Erased
from unspan.facts.table import Fact

if TYPE_CHECKING:
    from transformers import PreTrainedModel


@dataclass(frozen=True)
class Background:
    """Each part is loaded only if it is asked for."""

    load_facts: Callable[[], Sequence[Fact]] = tuple
    load_base: Callable[[Dtype], PreTrainedModel | None] = lambda _: None
    erased: Erased = NOBODY  # the people of earlier requests
