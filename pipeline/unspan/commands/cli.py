"""The commands. Each imports its own libraries, so that `--help` answers at once."""

import json
import shlex
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

import typer

from unspan.core.errors import UnspanError, exit_on_error
from unspan.project import presets

app = typer.Typer(
    help="Remove chosen facts from a language model. The pipeline itself runs with `dvc repro`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

PRESET_HELP = f"One of: {', '.join(presets.names())}."
INPUT_HELP = "a table, a text file, a folder of text files, or hf://datasets/OWNER/NAME."
Data = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Take the benchmark from this folder instead of the Hub."),
]


def _print_version(asked: bool) -> None:
    if asked:
        print(f"unspan {version('unspan')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    pass


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    preset: Annotated[
        str | None, typer.Option(metavar="NAME", help=f"{PRESET_HELP} By default quick.")
    ] = None,
    data: Data = None,
    model: Annotated[
        str | None,
        typer.Option(metavar="ID", help="Your own model: a Hub id, a folder or a PEFT adapter."),
    ] = None,
    forget: Annotated[
        str | None, typer.Option(metavar="FILE", help=f"What it must forget: {INPUT_HELP}")
    ] = None,
    retain: Annotated[
        str | None,
        typer.Option(metavar="FILE", help=f"A sample of what it must keep: {INPUT_HELP}"),
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", "-S", metavar="KEY=VALUE", help="With --model: set any param."),
    ] = None,
) -> None:
    """Make a Git and DVC project that is ready for `dvc repro`."""
    from unspan.commands.init import init_own, init_project

    if model and forget and retain and not (preset or data):
        init_own(folder, model, forget, retain, settings or [])
    elif any(given is not None for given in (model, forget, retain)) or settings:
        raise UnspanError(
            "For your own model give all of --model, --forget and --retain, and neither --preset "
            "nor --data."
        )
    else:
        init_project(folder, preset or "quick", data)
    what = "for your model" if model else f"with the preset {preset or 'quick'}"
    print(f"Made a project {what}. Next:\n\n  cd {shlex.quote(str(folder))}\n  dvc repro")


@app.command()
def preset(
    name: Annotated[str, typer.Argument(metavar="NAME", help=PRESET_HELP)], data: Data = None
) -> None:
    """Write a preset to params.yaml, keeping a backup of your edits."""
    from unspan.commands.preset import apply_preset

    apply_preset(Path(), name, data)
    print(f"Wrote the preset {name} to params.yaml. Next: dvc repro")


@app.command()
def upgrade(
    force: Annotated[
        bool, typer.Option("--force", help="Replace files that you edited, keeping a copy of each.")
    ] = False,
) -> None:
    """Bring this project's code to the installed release. Params, plugins and data are kept."""
    from unspan.commands.upgrade import upgrade_project

    upgrade_project(Path(), force)


@app.command()
def check() -> None:
    """Validate the params, data and models, and estimate memory and disk, loading no weights."""
    from unspan.commands.check import check_project

    check_project()


@app.command("check-gpu")
def check_gpu(
    parts: Annotated[
        list[str] | None,
        typer.Argument(metavar="[PART]...", help="agreement, 1b or 7b. By default all three."),
    ] = None,
    scratch: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where 50 GB are free. By default the temporary folder."),
    ] = None,
) -> None:
    """Compare a GPU's results with the CPU's, and time each stage, offline on random weights."""
    from unspan.commands import check_gpu

    check_gpu.check_gpu(parts or [], scratch)


@app.command()
def results() -> None:
    """Print the results table and the report's path again."""
    from unspan.benchmarks.records import benchmark_of
    from unspan.commands.verdict import why_stale
    from unspan.core.files import read_fields, require
    from unspan.project import paths
    from unspan.project.plugins import load_plugins
    from unspan.report.terminal import print_results

    load_plugins(Path())
    metrics = json.loads(require(paths.METRICS).read_text())
    models = {name: row for name, row in metrics.items() if "@" not in name}
    notes, benchmark = read_fields(paths.NOTES)["notes"], benchmark_of(paths.EVAL / "target")
    print_results(benchmark, models, notes, require(paths.REPORT))
    if reason := why_stale():
        print(f"These results are out of date: {reason}")


@app.command()
def verdict(
    run: Annotated[str | None, typer.Option(metavar="NAME", help="By default the best.")] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print the counts alone, with none of your text.")
    ] = False,
) -> None:
    """Print a run's verdict. Exits with 0 for a pass, 1 for a fail, and 2 if there is none."""
    from unspan.commands.verdict import print_verdict

    raise typer.Exit(print_verdict(run, as_json))


@app.command()
def sweep(
    taus: Annotated[
        list[float] | None, typer.Argument(metavar="[TAU]...", help="By default 0.5 to 0.9.")
    ] = None,
) -> None:
    """Run a DVC experiment for each span.tau, and draw the paper's Figure 2."""
    from unspan.commands.sweep import sweep_tau

    sweep_tau(taus or [0.5, 0.6, 0.7, 0.8, 0.9])


@app.command()
def show(
    selector: Annotated[
        str | None, typer.Option(metavar="NAME", help="By default the first in params.yaml.")
    ] = None,
) -> None:
    """Print the forget texts with their selected spans highlighted."""
    from unspan.commands.review import show_spans

    show_spans(selector)


@app.command()
def export(
    selector: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="By default the last import, or else the facts found."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="By default under artifacts/review.")
    ] = None,
) -> None:
    """Write the spans to a CSV file that you can edit."""
    from unspan.commands.review import export_spans

    export_spans(selector, out)


@app.command("import")
def import_(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="An edited export.")],
    name: Annotated[
        str, typer.Option("--name", metavar="NAME", help="For the mask and its run.")
    ] = "reviewed",
    encoding: Annotated[str, typer.Option(metavar="NAME", help="The file's encoding.")] = "UTF-8",
) -> None:
    """Add a mask and a run with the spans that you edited."""
    from unspan.commands.review import import_spans

    import_spans(file, name, encoding)


@app.command()
def ask(
    questions: Annotated[list[str], typer.Argument(metavar="QUESTION...")],
    run: Annotated[
        str | None, typer.Option(metavar="NAME", help="By default the verdict's, or the first.")
    ] = None,
    raw: Annotated[
        bool, typer.Option("--raw", help="Continue the text as a document, with no template.")
    ] = False,
) -> None:
    """Print the answers of the target and of a run side by side."""
    from unspan.commands.ask import ask_models

    ask_models(questions, run, raw)


@app.command()
def summarize(
    log: Annotated[
        Path,
        typer.Argument(
            metavar="LOG",
            help="A folder under artifacts/eval, or a log of TOFU or of open-unlearning.",
        ),
    ],
    reference: Annotated[
        Path | None,
        typer.Option(
            metavar="LOG", help="The retrained model's log, for forget quality or PrivLeak."
        ),
    ] = None,
) -> None:
    """Print a per-example log's metrics as JSON."""
    from unspan.benchmarks.published_logs import read_log, same_forget_rows
    from unspan.project.plugins import load_plugins

    load_plugins(Path())
    benchmark, ours = read_log(log)
    other, theirs = read_log(reference) if reference else (benchmark, None)
    if other.Record is not benchmark.Record:
        raise UnspanError("The logs are of different benchmarks. Name two of one benchmark.")
    metrics = benchmark.summarize(ours, theirs)
    print(json.dumps(metrics, indent=2))
    notes = benchmark.missing(metrics, theirs is not None)
    if notes and theirs is None:
        notes[0] += " Name its log: add --reference LOG."
    if theirs and benchmark.has_reference and not same_forget_rows(ours, theirs):
        notes.append("The two logs hold different forget rows, so compare with care.")
    for note in notes:
        typer.echo(note, err=True)


def main() -> None:
    with exit_on_error():
        app()
