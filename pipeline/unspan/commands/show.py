"""`unspan show`."""

from itertools import groupby

from rich.console import Console
from rich.text import Text

from unspan.commands.choices import chosen_selector
from unspan.core.terminal import printable
from unspan.core.tokens import SELECTED_FROM
from unspan.project import paths
from unspan.project.params import load_params
from unspan.report.highlights import coverage, highlight
from unspan.storage.examples import read_examples
from unspan.storage.tokens import read_mask

STRONG = "black on yellow"


def show_spans(selector: str | None) -> None:
    params = load_params(paths.PARAMS)
    name = chosen_selector(params, selector)
    # Brackets have no shades, and ranks give some weight to half of every text.
    ranked = name in params.selectors and params.weighting(name) == "ranks"
    mask = read_mask(paths.mask(name), None)
    console = Console(soft_wrap=True, highlight=False)
    coloured = console.color_system is not None and not console.no_color
    for row in highlight(read_examples(paths.FORGET), mask):
        line = Text("  ")
        for shade, group in groupby(row.pieces, key=lambda piece: _shade(piece[1])):
            piece = printable("".join(text for text, _ in group))
            bracketed = not coloured and (shade == STRONG or (shade and not ranked))
            line.append(f"[[{piece}]]" if bracketed else piece, shade if coloured else "")
        console.print(Text(printable(f"{row.example.example_id}: {row.example.prompt}"), "dim"))
        console.print(line)
    console.print(Text(f"\n{name} selects {coverage(mask):.0%} of the forget tokens."))


def _shade(weight: float) -> str:
    return STRONG if weight >= SELECTED_FROM else "yellow" if weight else ""
