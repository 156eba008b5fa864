"""`unspan sweep`."""

import json
import subprocess
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from unspan.core.errors import UnspanError
from unspan.core.examples import Metrics
from unspan.core.files import write_text
from unspan.project import paths
from unspan.project.git_dvc import DVC, git
from unspan.project.params import load_params, parse_params, read_yaml
from unspan.report.figures import sweep_figure


def sweep_tau(taus: Sequence[float]) -> None:
    params, raw = load_params(), read_yaml(paths.PARAMS)
    for tau in taus:
        parse_params(raw | {"span": raw["span"] | {"tau": tau}})
    masks = [
        n for n, s in params.selectors.items() if s.tau is None and params.weighting(n) == "binary"
    ]
    runs = [name for name, run in params.runs.items() if run.selector in masks]
    if not runs:
        raise UnspanError(
            "No run depends on span.tau. Give one a binary selector without its own `tau`."
        )
    _stage_pointers()
    started = datetime.now().strftime("%y%m%d-%H%M%S")
    results = {tau: _experiment(f"tau-{tau}-{started}", tau) for tau in sorted(set(taus))}

    sweep = {name: {tau: rows[name] for tau, rows in results.items()} for name in runs}
    shown = params.data.sweep_columns(results[taus[0]]["target"])
    table = [["run", "tau", *(column.key for column in shown)]]
    table += [
        [name, str(tau), *(column.cell(row) for column in shown)]
        for name, by_tau in sweep.items()
        for tau, row in by_tau.items()
    ]
    text = "".join(",".join(row) + "\n" for row in table)  # a run's name holds no comma
    write_text(paths.SWEEP / "figure2.csv", text)
    write_text(paths.SWEEP / "figure2.svg", sweep_figure(sweep, shown))
    print(f"{text}Figure: {(paths.SWEEP / 'figure2.svg').resolve()}")


def _stage_pointers() -> None:
    """An experiment's copy lacks what Git does not know of, and so the data behind such files."""
    untracked = git(Path(), "ls-files", "-z", "--others", "--exclude-standard", "*.dvc", "dvc.lock")
    if files := untracked.split("\0")[:-1]:
        git(Path(), "add", "--", *files)
        print(f"Staged in Git, for the experiments to see: {', '.join(files)}.", flush=True)


def _experiment(name: str, tau: float) -> dict[str, Metrics]:
    """Run in a copy, which leaves the project's params and artifacts as they are."""
    command = [*DVC, "exp", "run", "--temp", "--name", name, "--set-param", f"span.tau={tau}"]
    subprocess.run(command, check=False)
    commit = git(Path(), "for-each-ref", "--format=%(objectname)", f"refs/exps/*/*/{name}").strip()
    if not commit:
        raise UnspanError(
            f"The experiment with span.tau={tau} failed; its error is above. If it lacks a file, "
            "`dvc add` that file or name it by its absolute path. Then run `unspan sweep` again: "
            "finished stages come from the cache."
        )
    results: dict[str, Metrics] = json.loads(
        git(Path(), "show", f"{commit}:./{paths.METRICS.as_posix()}")
    )
    return results
