"""`unspan sweep`."""

from collections.abc import Sequence

from unspan.core.errors import UnspanError
from unspan.core.files import write_text
from unspan.project import paths
from unspan.project.experiments import Series
from unspan.project.params import load_params, parse_params, read_yaml
from unspan.report.figures import sweep_figure


def sweep_tau(taus: Sequence[float]) -> None:
    params, raw = load_params(), read_yaml(paths.PARAMS)
    wanted = {tau: raw | {"span": raw["span"] | {"tau": tau}} for tau in sorted(set(taus))}
    for blocks in wanted.values():
        parse_params(blocks)
    masks = [
        n for n, s in params.selectors.items() if s.tau is None and params.weighting(n) == "binary"
    ]
    runs = [name for name, run in params.runs.items() if run.selector in masks]
    if not runs:
        raise UnspanError(
            "No run depends on span.tau. Give one a binary selector without its own `tau`."
        )
    series = Series("sweep")
    results = {tau: series.run(f"tau-{tau}", blocks).results for tau, blocks in wanted.items()}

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
