"""`unspan show`."""

from rich.console import Console
from rich.text import Text

from unspan.commands.choices import chosen_selector
from unspan.core.terminal import printable
from unspan.project import paths
from unspan.project.params import load_params
from unspan.report.highlights import coverage, highlight
from unspan.storage.examples import read_examples
from unspan.storage.tokens import read_mask


def show_spans(selector: str | None) -> None:
    name = chosen_selector(load_params(paths.PARAMS), selector)
    mask = read_mask(paths.mask(name), None)
    console = Console(soft_wrap=True, highlight=False)
    coloured = console.color_system is not None and not console.no_color
    for row in highlight(read_examples(paths.FORGET), mask):
        line = Text("  ")
        for piece, weight in row.pieces:
            if weight and coloured:
                line.append(printable(piece), "black on yellow" if weight >= 0.5 else "yellow")
            else:
                line.append(f"[[{printable(piece)}]]" if weight else printable(piece))
        console.print(Text(printable(f"{row.example.example_id}: {row.example.prompt}"), "dim"))
        console.print(line)
    console.print(Text(f"\n{name} selects {coverage(mask):.0%} of the forget tokens."))
