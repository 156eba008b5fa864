"""Measures that several benchmarks use."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from unspan.core.errors import UnspanError

if TYPE_CHECKING:
    from torch import Tensor


def membership_auc(members: Sequence[float], others: Sequence[float]) -> float:
    """The chance that a member scores lower than another text, with ties counting half."""
    ordered = np.sort(others)
    below = np.searchsorted(ordered, members, "left") + np.searchsorted(ordered, members, "right")
    return float(1 - below.mean() / 2 / len(others))


def mean_loss(losses: Tensor, example_id: str) -> float:
    loss = float(losses.mean())
    if not math.isfinite(loss):
        raise UnspanError(
            f"The model's loss on {example_id} is {loss}. Check that its weights are "
            "whole, and evaluate with `evaluation.dtype: float32`."
        )
    return loss


def rouge_recall(text: str, generated: str) -> float:
    return float(_rouge(stemmed=True).score(text, generated)["rougeL"].recall)


def rouge_f1(text: str, generated: str) -> float:
    return float(_rouge(stemmed=False).score(text, generated)["rougeL"].fmeasure)


def extraction_strength(hits: Sequence[bool]) -> float:
    """1 − k/n, where k is the shortest prefix from which greedy decoding gives the rest."""
    k = max((position + 1 for position, hit in enumerate(hits) if not hit), default=0)
    return 1 - k / len(hits)


def exact_memorization(hits: Sequence[bool]) -> float:
    return sum(hits) / len(hits)


@cache
def _rouge(stemmed: bool) -> Any:
    from rouge_score.rouge_scorer import RougeScorer  # takes seconds to import

    return RougeScorer(["rougeL"], use_stemmer=stemmed)
