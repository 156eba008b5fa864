"""The commands. Each imports its own libraries, so that `--help` answers at once."""

import json
import shlex
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

import typer

from unspan.commands import presets
from unspan.core.errors import UnspanError, exit_on_error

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
    presets.apply_preset(Path(), name, data)
    print(f"Wrote the preset {name} to params.yaml. Next: dvc repro")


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
    from unspan.project import paths
    from unspan.report.terminal import print_results
    from unspan.storage.files import read_fields, require

    metrics = json.loads(require(paths.METRICS).read_text())
    print_results(metrics, read_fields(paths.NOTES)["notes"], require(paths.REPORT))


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
    from unspan.commands.show import show_spans

    show_spans(selector)


@app.command()
def export(
    selector: Annotated[
        str | None, typer.Option(metavar="NAME", help="By default the last import, or the first.")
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
    from unspan.core.examples import FileRecord, MuseRecord
    from unspan.metrics import summary
    from unspan.metrics.logs import read_log

    ours, theirs = read_log(log), read_log(reference) if reference else None
    metrics, muse = summary.summarize(ours, theirs), isinstance(ours[0], MuseRecord)
    print(json.dumps(metrics, indent=2))
    if isinstance(ours[0], FileRecord):
        return
    if theirs is None:
        figure = "PrivLeak" if muse else "Forget quality"
        typer.echo(f"{figure} needs the retrained model's log: add --reference LOG.", err=True)
    elif not summary.same_forget_rows(ours, theirs):
        typer.echo("The two logs hold different forget rows, so compare with care.", err=True)
    if muse and theirs and "privleak" not in metrics:
        typer.echo(
            "PrivLeak needs Min-K% scores in both logs, and a reference AUC below 1.", err=True
        )
    if not muse and "model_utility" not in metrics:
        typer.echo("Model utility needs the retain, real-author and world-fact sets.", err=True)


def main() -> None:
    with exit_on_error():
        app()
