"""The paper's figures and the training curves: as SVG, and as data for `dvc plots`."""

import io
from collections.abc import Mapping, Sequence
from math import ceil
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from unspan.benchmarks.columns import Column
from unspan.core.errors import UnspanError
from unspan.core.examples import Metrics
from unspan.core.history import History, term_names
from unspan.report.evidence import Evidence

_COLOURS = {"training": "#5b6470", "forget": "#c8372d", "retain": "#2a6fb5"}
_MARKERS = {
    "target": ("s", "#1c2128", 7),
    "retrain": ("D", "#1f8a4c", 7),
    "span": ("*", "#c8372d", 13),
    "baseline": ("o", "#2a6fb5", 7),
}
_CURVES_PER_ROW = 4


def trade_off_figure(evidence: Evidence) -> str:
    """Figure 1. Up and to the right is better."""
    results = _plotted(evidence)
    kept, forgotten = evidence.trade_off
    shown = list(results)
    figure = Figure(figsize=(10, max(4.2, 0.23 * len(shown))), layout="constrained")
    axes = _plain(figure.subplots())
    numbers: dict[tuple[int, int], list[tuple[int, float, float]]] = {}
    spreads = [_spread([results[n][c.key] for n in shown]) for c in (kept, forgotten)]
    for number, name in enumerate(shown, 1):
        marker, colour, size = _MARKERS[evidence.kind(name)]
        x, y = results[name][kept.key], results[name][forgotten.key]
        axes.plot(x, y, marker, color=colour, markersize=size, alpha=0.8, label=f"{number}  {name}")
        # Points that nearly coincide share one label.
        cell = round(12 * x / spreads[0]), round(25 * y / spreads[1])
        numbers.setdefault(cell, []).append((number, x, y))
    for points in numbers.values():
        points.sort(key=lambda point: point[1])
        label = ", ".join(str(number) for number, _, _ in points)
        middle = (points[0][1] + points[-1][1]) / 2, points[0][2]
        axes.annotate(label, middle, (0, 8), textcoords="offset points", ha="center", size=8)
    axes.set(xlabel=kept.title, ylabel=forgotten.title)
    axes.margins(0.08)
    axes.yaxis.set_inverted(not forgotten.higher_is_better)
    figure.legend(loc="outside right upper", frameon=False, fontsize=9)
    return _svg(figure)


def curves_figure(histories: Mapping[str, History]) -> str:
    """A panel for each model, since the objectives' scales differ."""
    rows = ceil(len(histories) / _CURVES_PER_ROW)
    figure = Figure(figsize=(10, 0.3 + 1.9 * rows), layout="constrained")
    lines, colours = {}, dict(_COLOURS)
    for place, (name, history) in enumerate(histories.items(), 1):
        axes = _plain(figure.add_subplot(rows, _CURVES_PER_ROW, place))
        axes.set_title(name, size=10)
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
        for term in term_names(history):
            points = [(step["step"] + 1, step[term]) for step in history if term in step]
            colour = colours.setdefault(term, f"C{len(colours) + 1}")
            (lines[f"{term} loss"],) = axes.plot(*zip(*points, strict=True), color=colour)
    figure.legend(
        list(lines.values()), list(lines), loc="outside upper right", ncols=3, frameon=False
    )
    figure.supxlabel("Step", size=10)
    return _svg(figure)


def sweep_figure(sweep: Mapping[str, Mapping[float, Metrics]], shown: Sequence[Column]) -> str:
    """Figure 2: each run's figures against τ."""
    figure = Figure(figsize=(5 * len(shown), 3.8), layout="constrained")
    for place, column in enumerate(shown, 1):
        axes = _plain(figure.add_subplot(1, len(shown), place))
        for name, by_tau in sweep.items():
            axes.plot(list(by_tau), [row[column.key] for row in by_tau.values()], "o-", label=name)
            axes.set_xticks(list(by_tau))
        axes.set(xlabel="Threshold τ", ylabel=column.title)
    figure.axes[0].legend(frameon=False)
    return _svg(figure)


def plot_data(evidence: Evidence) -> dict[str, list[dict[str, Any]]]:
    """For `dvc plots`. Git tracks it, so it holds names of runs and numbers only."""
    kept, forgotten = evidence.trade_off
    return {
        "tradeoff": [
            {
                "model": name,
                "kind": evidence.kind(name),
                "utility": row[kept.key],
                "forgetting": row[forgotten.key],
                "axes": f"{forgotten.title} against {kept.title}",
            }
            for name, row in _plotted(evidence).items()
        ],
        "curves": [
            {"model": name, "term": term, "update": step["step"] + 1, "loss": step[term]}
            for name, history in evidence.histories.items()
            for step in history
            for term in term_names(history)
            if term in step
        ],
        "epochs": _epoch_points(evidence),
    }


def _epoch_points(evidence: Evidence) -> list[dict[str, Any]]:
    """The retrained model is a level line."""
    wanted, by_epoch = evidence.params.report.each_epoch, dict(evidence.by_epoch)
    known = dict.fromkeys(k for own in by_epoch.values() for row in [own[max(own)]] for k in row)
    if by_epoch and (unknown := [key for key in wanted if key not in known]):
        raise UnspanError(
            f"report.each_epoch names {unknown[0]}, which is not measured during training. "
            f"Choose from {', '.join(known)}. No run has to be trained again."
        )
    if by_epoch and "retrain" in evidence.first_seed:
        ends = 0, max(map(max, by_epoch.values()))
        by_epoch["retrain"] = dict.fromkeys(ends, evidence.first_seed["retrain"])
    return [
        {"model": name, "metric": key, "epoch": epoch, "value": row[key]}
        for name, own in by_epoch.items()
        for key in wanted
        for epoch, row in own.items()
        if key in row
    ]


def _plotted(evidence: Evidence) -> dict[str, Metrics]:
    """The models that have both figures of the trade-off."""
    kept, forgotten = evidence.trade_off
    rows = dict(evidence.results)
    if "retrain" in rows and forgotten.ideal is not None:
        rows["retrain"] = {forgotten.key: forgotten.ideal} | rows["retrain"]
    return {name: row for name, row in rows.items() if kept.key in row and forgotten.key in row}


def _spread(values: Sequence[float]) -> float:
    return max(values, default=0) - min(values, default=0) or 1.0


def _plain(axes: Axes) -> Axes:
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=8)
    axes.grid(alpha=0.25)
    return axes


def _svg(figure: Figure) -> str:
    output = io.StringIO()
    # Without the salt and the empty date, the same figure would differ from run to run.
    with matplotlib.rc_context({"svg.hashsalt": "unspan"}):
        figure.savefig(output, format="svg", metadata={"Date": None, "Creator": None})
    return output.getvalue()
