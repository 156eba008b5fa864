"""`unspan show`, `export` and `import`: spans out to a person, and back."""

from collections.abc import Sequence
from pathlib import Path

from rich.console import Console
from rich.text import Text

from unspan.benchmarks.columns import Table
from unspan.commands.choices import chosen_run, chosen_selector
from unspan.commands.preset import back_up
from unspan.core.artifacts import read_examples, read_mask
from unspan.core.errors import UnspanError, printable
from unspan.core.examples import ANSWER, Example
from unspan.core.files import write_bytes, write_text
from unspan.core.highlights import binary, coverage, highlight, require_fit, selected_spans
from unspan.core.tokens import SELECTED_FROM, Range
from unspan.data.span_files import mark, read_span_file
from unspan.facts.table import by_row, read_facts
from unspan.project import paths
from unspan.project.edits import Draft
from unspan.project.git_dvc import dvc
from unspan.project.params import load_params, read_yaml
from unspan.project.user_paths import git_would_track
from unspan.report.exports import to_csv

HEADER = ("example_id", "subject", "prompt", "marked")


def show_spans(selector: str | None) -> None:
    params = load_params()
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


def export_spans(selector: str | None, out: Path | None) -> None:
    params = load_params()
    # A second review goes on from the first.
    selector = selector or next(reversed(params.span_files), None)
    name = chosen_selector(params, selector)
    out = out or paths.REVIEW / f"{selector or 'unspan'}.csv"
    if out.suffix.lower() != ".csv":
        raise UnspanError(f"The export is a CSV file, so {out} must end in .csv.")
    if git_would_track(out):
        raise UnspanError(
            f"Git does not ignore {out}, which would hold the forget text. Leave out --out, or "
            "name a file outside the project."
        )
    forget = read_examples(paths.FORGET)
    if selector is None and params.judged_runs and paths.FACTS.exists():
        spans = _fact_spans(forget)  # which an import replaces, so that is what to review
    else:
        require_fit(forget, mask := read_mask(paths.mask(name), None))
        spans = [selected_spans(e.text, row) for e, row in zip(forget, mask, strict=True)]
    rows = [
        [e.example_id, e.subject or "", e.prompt, mark(e.text, found)]
        for e, found in zip(forget, spans, strict=True)
    ]
    # Without the byte-order mark, Excel would not read it as UTF-8.
    text = to_csv(Table(name, "", "", HEADER, rows, text_columns=len(HEADER)))
    _write_keeping(out, text.encode("utf-8-sig"))
    print(f"Wrote {out}. Move the [[ and ]] in its column `marked`, then: unspan import {out}")


def import_spans(file: Path, name: str, encoding: str | None) -> None:
    if git_would_track(file):
        raise UnspanError(
            f"Git does not ignore {file}, so a commit would take the forget text with it. Move it "
            f"to {paths.REVIEW}, or out of the project, and import it from there."
        )
    params, draft = load_params(), Draft.of(paths.PARAMS)
    copy = Path("data") / f"{name}{file.suffix.lower()}"
    entry = {"file": copy.as_posix()} | ({"encoding": encoding} if encoding else {})
    draft.blocks["span_files"][name] = entry
    if not any(run.selector == name for run in params.runs.values()):
        if name in params.runs:
            raise UnspanError(f"A run is already called {name}. Choose another --name.")
        first = next(filter(params.takes_spans, params.runs), None)
        like = read_yaml(paths.PARAMS)["runs"][chosen_run(params, first)]
        draft.blocks["runs"].insert(0, name, like | {"selector": name})
    runs = [n for n, run in draft.validated().runs.items() if run.selector == name]
    spans = read_span_file(file, read_examples(paths.FORGET), encoding)
    _write_keeping(copy, file.read_bytes())
    dvc(Path(), "add", str(copy))
    write_text(paths.PARAMS, draft.text)
    if bare := [example_id for example_id, found in spans.items() if not found]:
        print(f"{len(bare)} texts have no span and will not be unlearned, such as {bare[0]}.")
    print(f"Copied the spans to {copy}, for the run {', '.join(runs)}. Next: dvc repro")


def _fact_spans(forget: Sequence[Example]) -> list[list[Range]]:
    found, spans = by_row(read_facts(paths.FACTS)), []
    for row in forget:
        facts = [f for f in found.get(row.example_id, []) if f.turn == ANSWER and f.role != "name"]
        if any(row.text[slice(*fact.at)] != fact.value for fact in facts):
            raise UnspanError("The facts were found in other forget rows. Run `dvc repro`.")
        spans.append(sorted({fact.at for fact in facts}))
    return spans


def _write_keeping(path: Path, content: bytes) -> None:
    if path.exists() and path.read_bytes() != content:
        back_up(path)
    write_bytes(path, content)
