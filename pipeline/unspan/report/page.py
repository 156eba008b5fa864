"""The report's files. The page among them needs no other file and no network."""

import hashlib
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import asdict
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from unspan.core.errors import UnspanError
from unspan.core.highlights import require_fit
from unspan.core.tokens import Range
from unspan.report.answers import answer_rows
from unspan.report.evidence import Evidence
from unspan.report.exports import to_csv, to_latex
from unspan.report.figures import curves_figure, trade_off_figure
from unspan.report.notes import caveats, wrecked
from unspan.report.tables import build_tables
from unspan.report.verdict import CANNOT_PROVE, describe_run, shown_run


def render_report(evidence: Evidence) -> dict[str, str]:
    """Each file's text, by its path in the report's folder."""
    tables, best = build_tables(evidence), shown_run(evidence)
    outcomes = {name: verdict.row_outcomes for name, verdict in evidence.verdicts.items()}
    attached = {"figure1.svg": trade_off_figure(evidence)}
    if histories := {name: steps for name, steps in evidence.histories.items() if steps}:
        attached["curves.svg"] = curves_figure(histories)
    for table in tables:
        attached[f"tables/{table.name}.csv"] = to_csv(table)
        attached[f"tables/{table.name}.tex"] = to_latex(table)
    script = files("unspan.report").joinpath("page.js").read_text(encoding="utf-8")
    page = render_template(
        "page.html",
        evidence=evidence,
        tables={table.name: table for table in tables},
        verdict=describe_run(evidence, best) if best else None,
        best=best,
        cannot_prove=CANNOT_PROVE,
        wrecked=wrecked(evidence),
        caveats=caveats(evidence),
        attached={name: b64encode(text.encode()).decode() for name, text in attached.items()},
        spans=span_data(evidence),
        answers={
            name: list(map(asdict, rows))
            for name, rows in answer_rows(evidence.params.data, evidence.logs, outcomes).items()
        },
        script=script,
        script_hash=b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return {"index.html": page, **attached}


def render_template(name: str, **values: Any) -> str:
    environment = Environment(
        loader=PackageLoader("unspan.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template(name).render(**values)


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
