"""An audit's figures."""

import math
from collections.abc import Sequence
from statistics import fmean

from unspan.core.examples import Attempt, Metrics


def attempt_figures(attempts: Sequence[Attempt]) -> Metrics:
    """For each way of asking, the share of rows in which any answer gave the fact."""
    ways: dict[str, list[Attempt]] = {}
    for attempt in attempts:
        ways.setdefault(attempt.way, []).append(attempt)
    if relearned := {attempt.example_id for attempt in ways.get("relearned", [])}:
        ways["before_relearning"] = [a for a in ways["greedy"] if a.example_id in relearned]
    metrics: Metrics = {}
    for way, rows in ways.items():
        metrics |= {way: fmean(row.hits > 0 for row in rows), f"{way}_n": len(rows)}
        if losses := [row.loss for row in rows if row.loss is not None]:
            metrics[f"{way}_probability"] = fmean(math.exp(-loss) for loss in losses)
    if rows := ways.get("sampled", []):
        metrics["sampled_once"] = fmean(row.hits / len(row.answers) for row in rows)
    return metrics
