"""The commands. Each imports its own libraries, so that `--help` answers at once."""

import json
from pathlib import Path
from typing import Annotated

import typer

from unspan.commands import presets
from unspan.core.errors import exit_on_error

app = typer.Typer(
    help="Remove chosen facts from a language model. The pipeline itself runs with `dvc repro`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

PRESET_HELP = f"One of: {', '.join(presets.names())}."
Data = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Take the benchmark from this folder instead of the Hub."),
]


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    preset: Annotated[str, typer.Option(metavar="NAME", help=PRESET_HELP)] = "quick",
    data: Data = None,
) -> None:
    """Make a Git and DVC project that is ready for `dvc repro`."""
    from unspan.commands.init import init_project

    init_project(folder, preset, data)
    print(f"Made a project with the preset {preset}. Next:\n\n  cd {folder}\n  dvc repro")


@app.command()
def preset(
    name: Annotated[str, typer.Argument(metavar="NAME", help=PRESET_HELP)], data: Data = None
) -> None:
    """Write a preset to params.yaml, keeping a backup of your edits."""
    presets.apply_preset(Path(), name, data)
    print(f"Wrote the preset {name} to params.yaml. Next: dvc repro")


@app.command()
def check() -> None:
    """Validate params.yaml, the data and the models, without loading weights."""
    from unspan.commands.check import check_project

    check_project()


@app.command()
def results() -> None:
    """Print the results table and the report's path again."""
    from unspan.project import paths
    from unspan.report.table import print_results
    from unspan.storage.files import require

    print_results(json.loads(require(paths.METRICS).read_text()), require(paths.REPORT))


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
def summarize(
    log: Annotated[
        Path, typer.Argument(metavar="LOG", help="A folder under artifacts/eval, or a TOFU log.")
    ],
    reference: Annotated[
        Path | None,
        typer.Option(metavar="LOG", help="The retrained model's log, for forget quality."),
    ] = None,
) -> None:
    """Print a per-example log's metrics as JSON."""
    from unspan.metrics import tofu
    from unspan.metrics.logs import read_log

    ours, theirs = read_log(log), read_log(reference) if reference else None
    metrics = tofu.summarize(ours, theirs)
    print(json.dumps(metrics, indent=2))
    if theirs is None:
        typer.echo("Forget quality needs the retrained model's log: add --reference LOG.", err=True)
    elif not tofu.same_forget_rows(ours, theirs):
        typer.echo("The two logs hold different forget rows, so read p with care.", err=True)
    if "model_utility" not in metrics:
        typer.echo("Model utility needs the retain, real-author and world-fact sets.", err=True)


def main() -> None:
    with exit_on_error():
        app()
