"""Scores and masks against labelled spans. Only texts with a label count."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from unspan.benchmarks.measures import membership_auc
from unspan.core.examples import Metrics
from unspan.core.seeds import generator
from unspan.core.tokens import SELECTED_FROM, Labels, TokenValues, covered

RANDOM_SHARE = 0.3


def score_figures(scores: Sequence[TokenValues], labels: Labels) -> Metrics:
    """The mean over texts of the chance that a labelled token outscores another of its text."""
    areas = [
        membership_auc(values[~inside].tolist(), values[inside].tolist())
        for values, inside in _labelled(scores, labels)
        if not inside.all()
    ]
    return {"auc": fmean(areas), "n": len(areas)} if areas else {}


def mask_figures(mask: Sequence[TokenValues], labels: Labels) -> Metrics:
    """Over the tokens of all those texts together."""
    if not (rows := list(_labelled(mask, labels))):
        return {}
    weights, inside = map(np.concatenate, zip(*rows, strict=True))
    chosen = weights >= SELECTED_FROM
    hits, selected, labelled = (int(flags.sum()) for flags in (chosen & inside, chosen, inside))
    return {
        "precision": hits / max(selected, 1),
        "recall": hits / labelled,
        "f1": 2 * hits / (selected + labelled),
        "coverage": selected / len(chosen),
        "n": len(rows),
    }


def loss_figures(losses: Sequence[TokenValues], labels: Labels) -> Metrics:
    """A model's mean loss on the labelled tokens, and on the others of their texts."""
    if not (rows := list(_labelled(losses, labels))):
        return {}
    values, inside = map(np.concatenate, zip(*rows, strict=True))
    parts = {"loss": values[inside], "other_loss": values[~inside]}
    return {name: float(part.mean()) for name, part in parts.items() if len(part)}


def position_scores(tokens: Sequence[TokenValues]) -> list[TokenValues]:
    """Later is higher, since an answer tends to restate its question first."""
    return [replace(row, values=tuple(range(len(row.values)))) for row in tokens]


def random_weights(tokens: Sequence[TokenValues], seed: int) -> list[TokenValues]:
    def drawn(row: TokenValues) -> tuple[float, ...]:
        uniform = generator("control", seed, row.example_id).random(len(row.values))
        return tuple(map(float, uniform < RANDOM_SHARE))

    return [replace(row, values=drawn(row)) for row in tokens]


def _labelled(
    rows: Sequence[TokenValues], labels: Labels
) -> Iterator[tuple[NDArray[np.float64], NDArray[np.bool_]]]:
    for row in rows:
        if row.example_id in labels:
            yield np.array(row.values), np.array(covered(row.ranges, labels[row.example_id]))
