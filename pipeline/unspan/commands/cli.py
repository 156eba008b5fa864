"""The commands. Each imports its own libraries, so that `--help` answers at once."""

import json
import shlex
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

import typer

from unspan.core.errors import UnspanError, exit_on_error
from unspan.core.memory import reuse_freed_memory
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
Runs = Annotated[list[str] | None, typer.Argument(metavar="[RUN]...", help="By default all.")]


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


@app.command(context_settings={"allow_extra_args": True})  # the further names of one --subject
def init(
    context: typer.Context,
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    preset: Annotated[
        str | None, typer.Option(metavar="NAME", help=f"{PRESET_HELP} By default quick.")
    ] = None,
    data: Data = None,
    model: Annotated[
        str | None,
        typer.Option(metavar="ID", help="Your own model: a Hub id, a folder or a PEFT adapter."),
    ] = None,
    base: Annotated[
        str | None,
        typer.Option(metavar="ID", help="Optional. The model that yours was fine-tuned from."),
    ] = None,
    forget: Annotated[
        str | None, typer.Option(metavar="FILE", help=f"What it must forget: {INPUT_HELP}")
    ] = None,
    retain: Annotated[
        str | None,
        typer.Option(metavar="FILE", help=f"Optional. A sample of what it must keep: {INPUT_HELP}"),
    ] = None,
    subjects: Annotated[
        list[str] | None,
        typer.Option(
            "--subject",
            metavar="NAME...",
            help="Whom it must forget, each in quotes. Without --corpus, the model is asked.",
        ),
    ] = None,
    corpus: Annotated[
        str | None,
        typer.Option(metavar="FILE", help=f"The training data, to search: {INPUT_HELP}"),
    ] = None,
    retain_rows: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", help="The most to take from --corpus. By default 500."),
    ] = None,
    after: Annotated[
        Path | None,
        typer.Option(metavar="PROJECT", help="Start from this earlier request's result."),
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", "-S", metavar="KEY=VALUE", help="For your model: set any param."),
    ] = None,
) -> None:
    """Make a Git and DVC project that is ready for `dvc repro`."""
    from unspan.commands.init import init_own, init_project

    given = model, base, forget, retain, subjects, corpus, retain_rows, after, settings
    if context.args and (not subjects or not all(" " in n for n in (*subjects, *context.args))):
        raise UnspanError(
            f"{context.args[0]!r} belongs to no option. Put a name of several words in quotes."
        )
    if not (is_own := any(option not in (None, []) for option in given)):
        init_project(folder, preset or "quick", data)
    elif preset or data:
        raise UnspanError("--preset and --data are for a benchmark. Leave them out for your model.")
    else:
        from unspan.commands.init_own import Options

        names = [*(subjects or ()), *context.args]
        rows = forget, retain, settings or (), corpus, names
        init_own(folder, Options(model, *rows, after, retain_rows, base))
    what = "for your model" if is_own else f"with the preset {preset or 'quick'}"
    steps = f"cd {shlex.quote(str(folder))}", *["unspan facts"] * is_own, "dvc repro"
    print(f"Made a project {what}. Next:\n", *steps, sep="\n  ")


@app.command()
def facts(
    add: Annotated[
        list[str] | None,
        typer.Option(metavar="VALUE", help="Words of the forget rows that must go too."),
    ] = None,
    strike: Annotated[
        list[str] | None, typer.Option(metavar="VALUE", help="A listed value that is no fact.")
    ] = None,
) -> None:
    """List the values that the request erases. It unlearns nothing."""
    from unspan.commands.facts import show_facts

    show_facts(add or [], strike or [])


@app.command()
def release(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    run: Annotated[str | None, typer.Option(metavar="NAME", help="By default the best.")] = None,
    dtype: Annotated[
        str | None, typer.Option(metavar="NAME", help="By default that of the source model.")
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Release without a pass. The record says so.")
    ] = False,
) -> None:
    """Write the checkpoint to ship, judge that file, and write its record."""
    from unspan.commands import release

    reuse_freed_memory()
    release.release(folder, run, dtype, force)


@app.command()
def purge(
    yes: Annotated[bool, typer.Option("--yes", help="Remove it. Otherwise it only lists.")] = False,
    remote: Annotated[bool, typer.Option("--remote", help="From the DVC remotes too.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Although there is no release.")] = False,
) -> None:
    """Remove the forget text and all that was computed from it, apart from the release."""
    from unspan.commands import purge

    raise typer.Exit(purge.purge(yes, remote, force))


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
        typer.Argument(metavar="[PART]...", help="attention, agreement, 1b or 7b. By default all."),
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
def compare(
    runs: Runs = None,
    trials: Annotated[
        int, typer.Option(min=1, metavar="N", help="Settings to try for each run. 1 tunes nothing.")
    ] = 3,
    seeds: Annotated[int, typer.Option(min=1, metavar="N", help="For the intervals.")] = 3,
    repeat: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Only the N best in tuning get the further seeds."),
    ] = None,
) -> None:
    """Tune each run alike, and then measure on other rows how near each comes to retraining."""
    from unspan.commands import compare

    compare.compare(runs or [], trials, seeds, repeat)


@app.command()
def sequence(runs: Runs = None) -> None:
    """Unlearn MUSE's four requests one after another, and measure the model after each."""
    from unspan.commands.sequence import run_sequence

    run_sequence(runs or [])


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
    encoding: Annotated[
        str | None, typer.Option(metavar="NAME", help="The file's encoding, if it is no Unicode.")
    ] = None,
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
