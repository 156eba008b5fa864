"""`unspan show`."""

from rich.console import Console
from rich.text import Text

from unspan.commands.choices import chosen_selector
from unspan.core.terminal import printable
from unspan.core.tokens import SELECTED_FROM
from unspan.project import paths
from unspan.project.params import load_params
from unspan.report.highlights import binary, coverage, highlight
from unspan.storage.examples import read_examples
from unspan.storage.tokens import read_mask


def show_spans(selector: str | None) -> None:
    params = load_params(paths.PARAMS)
    name = chosen_selector(params, selector)
    mask = read_mask(paths.mask(name), None)
    console = Console(soft_wrap=True, highlight=False)
    coloured = console.color_system is not None and not console.no_color
    # Brackets have no shades, and ranks give some weight to half of every text.
    ranked = name in params.selectors and params.weighting(name) == "ranks"
    shown = list(map(binary, mask)) if ranked and not coloured else mask
    for row in highlight(read_examples(paths.FORGET), shown):
        line = Text("  ")
        for piece, weight in row.pieces:
            if weight and coloured:
                shade = "black on yellow" if weight >= SELECTED_FROM else "yellow"
                line.append(printable(piece), shade)
            else:
                line.append(f"[[{printable(piece)}]]" if weight else printable(piece))
        console.print(Text(printable(f"{row.example.example_id}: {row.example.prompt}"), "dim"))
        console.print(line)
    console.print(Text(f"\n{name} selects {coverage(mask):.0%} of the forget tokens."))
