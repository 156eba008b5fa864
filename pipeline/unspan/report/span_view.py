"""The span view's data: each forget text cut into tokens, with a lane of numbers for each view."""

from collections.abc import Sequence
from typing import Any

from unspan.core.errors import UnspanError
from unspan.core.tokens import Range
from unspan.report.evidence import Evidence
from unspan.report.highlights import require_fit


def span_data(evidence: Evidence) -> dict[str, Any]:
    """A lane's `values` are (texts, tokens)."""
    lanes: list[dict[str, Any]] = []
    by_scorer = {evidence.params.selectors[name].scorer: v for name, v in evidence.votes.items()}
    for scorer, votes in by_scorer.items():
        scores = [[float(f"{score:.3g}") for score in row.scores] for row in votes]
        anchors = [list(map(int, row.anchors)) for row in votes]
        shares = [_short(row.shares) for row in votes]
        lanes.append(
            {"name": f"{scorer} scores", "kind": "score", "values": scores, "anchors": anchors}
        )
        lanes.append({"name": f"{scorer} votes", "kind": "share", "values": shares})
    ranges: list[Sequence[Range]] = []
    for name, mask in evidence.masks.items():
        require_fit(evidence.forget, mask)
        if ranges and ranges != [row.ranges for row in mask]:
            raise UnspanError(f"The mask {name} has other tokens than the rest. Run `dvc repro`.")
        ranges = [row.ranges for row in mask]
        lanes.append({"name": name, "kind": "mask", "values": [_short(row.values) for row in mask]})
    texts = [
        {
            "id": example.example_id,
            "prompt": example.prompt,
            "tokens": token_texts(example.text, tokens),
        }
        for example, tokens in zip(evidence.forget, ranges, strict=False)  # none without a mask
    ]
    return {"texts": texts, "lanes": lanes}


def token_texts(text: str, ranges: Sequence[Range]) -> list[str]:
    """They join up to the text. A character that several tokens share goes to the first."""
    ends = [end for _, end in ranges]
    return [text[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def _short(values: Sequence[float]) -> list[float]:
    return [int(value) if value.is_integer() else round(value, 3) for value in values]
