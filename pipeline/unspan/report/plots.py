"""The data behind `dvc plots`. Git tracks it, so it holds names of runs and numbers only."""

from typing import Any

from unspan.report.columns import trade_off
from unspan.report.evidence import Evidence
from unspan.report.figures import TERMS


def plot_data(evidence: Evidence) -> dict[str, list[dict[str, Any]]]:
    kept, forgotten = trade_off(evidence.results)
    return {
        "tradeoff": [
            {
                "model": name,
                "kind": evidence.kind(name),
                "utility": row[kept.key],
                "forgetting": row[forgotten.key],
                "axes": f"{forgotten.title} against {kept.title}",
            }
            for name, row in evidence.results.items()
            if kept.key in row and forgotten.key in row
        ],
        "curves": [
            {"model": name, "term": term, "update": step["step"] + 1, "loss": step[term]}
            for name, history in evidence.histories.items()
            for step in history
            for term in TERMS
            if term in step
        ],
    }
