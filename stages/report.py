"""metrics.json, the page, and the table that ends a run."""

import json

from unspan.metrics.tofu import summarize
from unspan.project import paths
from unspan.project.params import Params
from unspan.project.stage import run_stage
from unspan.report.page import render_page
from unspan.report.table import print_table
from unspan.storage.examples import read_examples
from unspan.storage.files import remove, replacing
from unspan.storage.records import FILE, read_records
from unspan.storage.tokens import read_mask


def main(params: Params) -> None:
    records = {name: read_records(paths.EVAL / name) for name in (*params.models, *params.runs)}
    results = {name: summarize(log, records.get("retrain")) for name, log in records.items()}
    masks = {name: read_mask(paths.mask(name), None) for name in params.masks}
    page = render_page(results, read_examples(paths.FORGET), masks)
    for path, text in ((paths.METRICS, json.dumps(results, indent=2) + "\n"), (paths.REPORT, page)):
        with replacing(path) as scratch:
            scratch.write_text(text, encoding="utf-8")
    prune(params)
    print_table(results)
    print(f"Report: {paths.REPORT.resolve()}")


def prune(params: Params) -> None:
    """Drop what removed runs and selectors left in the two folders that this stage depends on.

    No other clone pulls those files, so there the report would always be stale. They stay in DVC's
    cache, and come back if the entry does.
    """
    for records in paths.EVAL.glob(f"*/{FILE}"):
        if records.parent.name not in (*params.models, *params.runs):
            remove(records.parent)
    for mask in paths.MASKS.glob("*.parquet"):
        if mask.stem not in params.masks:
            remove(mask)


if __name__ == "__main__":
    run_stage(main)
