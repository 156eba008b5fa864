"""The report's files. The page among them needs no other file and no network."""

import hashlib
from base64 import b64encode
from dataclasses import asdict
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

from unspan.report.answers import answer_rows
from unspan.report.evidence import Evidence
from unspan.report.exports import to_csv, to_latex
from unspan.report.figures import curves_figure, trade_off_figure
from unspan.report.notes import caveats, wrecked
from unspan.report.span_view import span_data
from unspan.report.tables import build_tables
from unspan.report.verdict import CANNOT_PROVE, best_run, verdict


def render_report(evidence: Evidence) -> dict[str, str]:
    """Each file's text, by its path in the report's folder."""
    tables = build_tables(evidence)
    attached = {"figure1.svg": trade_off_figure(evidence)}
    if histories := {name: steps for name, steps in evidence.histories.items() if steps}:
        attached["curves.svg"] = curves_figure(histories)
    for table in tables:
        attached[f"tables/{table.name}.csv"] = to_csv(table)
        attached[f"tables/{table.name}.tex"] = to_latex(table)
    script = files("unspan.report").joinpath("page.js").read_text(encoding="utf-8")
    page = (
        _environment()
        .get_template("page.html")
        .render(
            evidence=evidence,
            tables={table.name: table for table in tables},
            verdict=verdict(evidence),
            best=best_run(evidence),
            cannot_prove=CANNOT_PROVE,
            wrecked=wrecked(evidence),
            caveats=caveats(evidence),
            attached={name: b64encode(text.encode()).decode() for name, text in attached.items()},
            spans=span_data(evidence),
            answers={
                name: list(map(asdict, rows)) for name, rows in answer_rows(evidence.logs).items()
            },
            script=script,
            script_hash=b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )
    )
    return {"index.html": page, **attached}


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("unspan.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment
