"""metrics.json, the page, and the table that ends a run."""

import json

from unspan.metrics.tofu import summarize
from unspan.project import paths
from unspan.project.params import Params
from unspan.project.stage import run_stage
from unspan.report.page import render_page
from unspan.report.table import print_results
from unspan.storage.examples import read_examples
from unspan.storage.files import move_aside, replacing
from unspan.storage.records import read_records
from unspan.storage.tokens import read_mask


def main(params: Params) -> None:
    records = {name: read_records(paths.EVAL / name) for name in (*params.models, *params.runs)}
    results = {name: summarize(log, records.get("retrain")) for name, log in records.items()}
    masks = {name: read_mask(paths.mask(name), None) for name in params.masks}
    page = render_page(results, read_examples(paths.FORGET), masks)
    for path, text in ((paths.METRICS, json.dumps(results, indent=2) + "\n"), (paths.REPORT, page)):
        with replacing(path) as scratch:
            scratch.write_text(text, encoding="utf-8")
    set_aside_leftovers(params)
    print_results(results, paths.REPORT)


def set_aside_leftovers(params: Params) -> None:
    """Move what removed runs and selectors left out of the two folders that this stage depends on.

    No other clone pulls those files, so there the report would always be stale.
    """
    current = {paths.EVAL / name for name in (*params.models, *params.runs)}
    current |= {paths.mask(name) for name in params.masks}
    for path in sorted({*paths.EVAL.glob("*"), *paths.MASKS.glob("*")} - current):
        moved = move_aside(path, paths.REMOVED / path.parent.name / path.name)
        print(f"{path} is not in params.yaml. Moved it to {moved}.")


if __name__ == "__main__":
    run_stage(main)
