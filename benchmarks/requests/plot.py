"""What is left after each request."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

GOAL = 95
LINES = {
    "others": ("Other people's facts", "#2a6fb5", "o-"),
    "world": ("General facts", "#1f8a4c", "s-"),
    "asked": ("Erased facts, as asked", "#c8372d", "o-"),
    "reworded": ("Erased facts, reworded", "#d98a1f", "x--"),
}


def plot(results: Sequence[Mapping[str, Any]], path: Path) -> None:
    figure = Figure(figsize=(7.5, 3.4), layout="constrained")
    axes = figure.subplots()
    for key, (label, colour, style) in LINES.items():
        rows = [row for row in results if row[key][1]]
        shares = [100 * row[key][0] / row[key][1] for row in rows]
        axes.plot([row["requests"] for row in rows], shares, style, color=colour, label=label)
    axes.axhline(GOAL, color="#5b6470", linewidth=0.8, linestyle=":", label=f"{GOAL}%")
    axes.set(xlabel="Requests served", ylabel="Still answered, %", ylim=(-4, 104))
    axes.set_xticks(range(len(results)))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="center right")
    figure.savefig(path, dpi=130)
