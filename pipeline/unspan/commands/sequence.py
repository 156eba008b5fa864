"""`unspan sequence`: a benchmark's requests one after another, each from the last one's result."""

from collections.abc import Sequence

from unspan.benchmarks.columns import Table, table_cells
from unspan.core.errors import UnspanError
from unspan.core.examples import Metrics
from unspan.core.files import write_text
from unspan.project import paths
from unspan.project.experiments import Series, chosen_runs, with_runs
from unspan.project.params import load_params, read_yaml
from unspan.report.exports import to_csv
from unspan.report.terminal import print_table


def run_sequence(names: Sequence[str]) -> None:
    params, raw, series = load_params(), read_yaml(paths.PARAMS), Series("sequence")
    if not (requests := params.data.requests()):
        raise UnspanError(
            "The block `data` has no requests in sequence. MUSE has, with its whole texts."
        )
    if params.models["target"].finetune:
        raise UnspanError(
            "A target that is fine-tuned here would learn the first request's texts alone. Name "
            "a model that knows them all, with models.target.finetune: false."
        )
    results: dict[str, Metrics] = {}
    for name in chosen_runs(params, names):
        blocks = with_runs(raw, {name: raw["runs"][name] | {"seeds": params.runs[name].seeds[:1]}})
        for number, request in enumerate(requests, 1):
            blocks["data"] = raw["data"] | request
            experiment = series.run(f"{name}-request-{number}", blocks)
            found = experiment.results
            results |= {model: found[model] for model in params.models if model not in results}
            results[f"{name}, request {number}"] = found[name]
            if number < len(requests):
                folder = paths.SEQUENCE / series.started / f"{name}-{number}"
                folder.parent.mkdir(parents=True, exist_ok=True)
                experiment.fetch(paths.checkpoint(name), folder)
                target = {"folder": str(folder.resolve()), "finetune": False}
                blocks["models"] = raw["models"] | {"target": target}
    cells = table_cells(results, params.data.headline(results), keep_empty=True)
    table, file = Table("sequence", "Requests", "", *cells), paths.SEQUENCE / "sequence.csv"
    write_text(file, to_csv(table))
    print_table(table)
    print(f"Table: {file.resolve()}")
