"""The report: one page that needs no other file and no network."""

from collections.abc import Mapping, Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from unspan.core.examples import Example
from unspan.core.tokens import TokenValues
from unspan.report.highlights import coverage, highlight
from unspan.report.table import DETAILS, HEADLINE, Results, notes


def render_page(
    results: Results, forget: Sequence[Example], masks: Mapping[str, Sequence[TokenValues]]
) -> str:
    environment = Environment(
        loader=PackageLoader("unspan.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("page.html").render(
        results=results,
        headline=HEADLINE,
        details=DETAILS,
        notes=notes(results),
        masks=[(name, coverage(mask), highlight(forget, mask)) for name, mask in masks.items()],
    )
