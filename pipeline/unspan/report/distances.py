"""How far a model is from the retrained one, on each axis of a comparison."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean, stdev

from scipy import stats

from unspan.benchmarks.audits import RELEARNING
from unspan.benchmarks.base import Benchmark
from unspan.benchmarks.columns import Axis
from unspan.core.examples import Metrics

Distances = Mapping[str, float]  # by the title of an axis
CONFIDENCE = 0.95


def axes_of(benchmark: Benchmark, target: Metrics) -> list[Axis]:
    kept, forgotten = benchmark.trade_off(target)
    own = benchmark.axes or (Axis("Forgetting", [forgotten]), Axis("Utility", [kept]))
    return [*own, RELEARNING]


def distances(axes: Sequence[Axis], ours: Metrics, retrained: Metrics) -> dict[str, float]:
    """On each axis, the largest gap among its figures. One without any figure is left out."""
    found = {}
    for axis in axes:
        goals = {column.key: retrained.get(column.key, column.ideal) for column in axis.columns}
        gaps = [abs(ours[key] - x) for key, x in goals.items() if key in ours and x is not None]
        if gaps:
            found[axis.title] = max(gaps) / axis.scale
    return found


def mean_with_interval(values: Sequence[float]) -> str:
    """Student's interval for the mean, which takes two values or more."""
    if len(values) < 2:
        return f"{values[0]:.3f}"
    quantile = stats.t.ppf((1 + CONFIDENCE) / 2, len(values) - 1)
    return f"{fmean(values):.3f} ± {quantile * stdev(values) / math.sqrt(len(values)):.3f}"
