"""`unspan show`."""

import unicodedata

from rich.console import Console
from rich.text import Text

from unspan.core.errors import UnspanError
from unspan.project import paths
from unspan.project.params import load_params
from unspan.report.highlights import coverage, highlight
from unspan.storage.examples import read_examples
from unspan.storage.tokens import read_mask


def show_spans(selector: str | None) -> None:
    masks = load_params(paths.PARAMS).masks
    name = selector or next(iter(masks), "")
    if name not in masks:
        raise UnspanError(f"params.yaml has no selector {name!r}. Choose from: {', '.join(masks)}.")
    mask = read_mask(paths.mask(name), None)
    console = Console(soft_wrap=True, highlight=False)
    coloured = console.color_system is not None and not console.no_color
    for row in highlight(read_examples(paths.FORGET), mask):
        line = Text("  ")
        for piece, weight in row.pieces:
            if weight and coloured:
                line.append(_printable(piece), "black on yellow" if weight >= 0.5 else "yellow")
            else:
                line.append(f"[[{_printable(piece)}]]" if weight else _printable(piece))
        console.print(Text(_printable(f"{row.example.example_id}: {row.example.prompt}"), "dim"))
        console.print(line)
    console.print(Text(f"\n{name} selects {coverage(mask):.0%} of the forget tokens."))


def _printable(text: str) -> str:
    """Control characters in a user's text must not drive the terminal."""
    return "".join(
        repr(c)[1:-1] if unicodedata.category(c) == "Cc" and c not in "\n\t" else c for c in text
    )
