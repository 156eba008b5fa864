"""metrics.json, the page with its tables and figures, and the table that ends a run."""

import json

from unspan.benchmarks.audits import read_findings
from unspan.benchmarks.base import Log
from unspan.benchmarks.published_logs import read_reference, rows_of
from unspan.benchmarks.records import read_records
from unspan.benchmarks.tracking import read_epochs
from unspan.core.artifacts import read_examples, read_labels, read_mask, read_scores, read_votes
from unspan.core.files import header, move_aside, read_fields, replacing, write_text
from unspan.core.history import read_history
from unspan.project import paths
from unspan.project.params import Params
from unspan.project.user_paths import check_file
from unspan.report.evidence import Evidence
from unspan.report.figures import plot_data
from unspan.report.notes import caveats, wrecked
from unspan.report.page import render_report
from unspan.report.terminal import print_results
from unspan.report.verdict import describe_run, shown_run
from unspan.verdict.decision import Verdict
from unspan.verdict.records import read_answers, read_questioning, read_rechecks


def main(params: Params) -> None:
    evidence = gather(params)
    best, warnings = shown_run(evidence), [*wrecked(evidence).values(), *caveats(evidence)]
    verdicts = {name: describe_run(evidence, name) for name in evidence.verdicts}
    notes = [*warnings, *(verdicts[best].text if best else ())]
    stored = {name: {"text": v.text, "summary": v.summary} for name, v in verdicts.items()}
    with replacing(paths.REPORT.parent) as folder:
        for name, text in (
            render_report(evidence)
            | {paths.NOTES.name: header(notes=notes, best=best, verdicts=stored)}
        ).items():
            write_text(folder / name, text)
    for name, points in plot_data(evidence).items():
        write_text(paths.PLOTS / f"{name}.json", json.dumps(points) + "\n")
    metrics = {**evidence.results, **evidence.against_labels}
    write_text(paths.METRICS, json.dumps(metrics, indent=2) + "\n")
    set_aside_leftovers(params)
    print_results(type(params.data), evidence.results, notes, paths.REPORT)


def gather(params: Params) -> Evidence:
    logs: dict[str, Log] = {name: read_records(paths.EVAL / name) for name in params.models}
    if published := params.report.reference:
        check_file("report.reference_log", published)
        logs["retrain"] = read_reference(published, type(params.data), rows_of(logs["target"]))
    logs |= {name: read_records(paths.EVAL / name) for name in params.runs}
    target = read_questioning(paths.PROBES) if params.judged_runs else None
    return Evidence(
        params=params,
        forget=read_examples(paths.FORGET),
        masks={name: read_mask(paths.mask(name), None) for name in params.built_masks},
        votes={
            name: read_votes(paths.votes(name))
            for name in params.built_masks
            if name in params.selectors
        },
        logs=logs,
        histories={
            name: read_history(paths.EVAL / name) for name in (*params.models, *params.runs)
        },
        general={
            name: read_fields(paths.general(name))["metrics"] for name in params.general.names
        },
        repeats={
            name: list(map(read_records, paths.by_seed(paths.EVAL / name, run.seeds)[1:]))
            for name, run in params.runs.items()
        },
        epochs={name: read_epochs(paths.epochs(name)) for name in params.runs},
        audits={name: read_findings(paths.audit(name)) for name in params.audits.chosen},
        labels={name: read_labels(paths.labels(name)) for name in params.labels},
        scores={
            name: read_scores(paths.reported_scores(name), None)
            for name in (params.built_scorers if params.labels else ())
        },
        verdicts={
            name: Verdict(target, read_answers(file), params.verdict, read_rechecks(file))
            for name in params.judged_runs
            for file in [paths.answers(name)]
            if target
        },
    )


def set_aside_leftovers(params: Params) -> None:
    """Move what removed runs and selectors left out of the two folders that this stage depends on.

    No other clone pulls those files, so there the report would always be stale.
    """
    folders = {paths.VOTES, paths.LABELS, paths.REPORTED_SCORES}
    current = {*folders, *(paths.EVAL / name for name in (*params.models, *params.runs))}
    current |= {*map(paths.mask, params.masks), *map(paths.votes, params.selectors)}
    current |= {*map(paths.labels, params.labels), *map(paths.reported_scores, params.scorers)}
    current |= {*map(paths.general, params.general.names), *map(paths.audit, params.audits.chosen)}
    current |= {paths.PROBES, *map(paths.answers, params.runs), *map(paths.epochs, params.runs)}
    present = {path for folder in (paths.EVAL, paths.MASKS, *folders) for path in folder.glob("*")}
    for path in sorted(present - current):
        moved = move_aside(path, paths.REMOVED / path.parent.name / path.name)
        print(f"{path} is not in params.yaml. Moved it to {moved}.")
