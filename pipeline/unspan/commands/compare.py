"""`unspan compare`: tune every run alike on some rows, and then measure them on others."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from unspan.benchmarks.columns import FORGET_PROBABILITY, RETAIN_PROBABILITY, Results, Table
from unspan.core.errors import UnspanError
from unspan.core.examples import Metrics
from unspan.core.files import replacing, write_text
from unspan.objectives.tuning import Setting, Trial, best, first_setting, next_setting
from unspan.project import paths
from unspan.project.experiments import Blocks, Series, chosen_runs, with_runs
from unspan.project.params import Params, load_params, parse_params, read_yaml
from unspan.project.stages import list_stages
from unspan.project.timings import run_seconds
from unspan.report.distances import Distances, axes_of, distances, mean_with_interval
from unspan.report.exports import to_csv
from unspan.report.terminal import print_table

TINY = 1e-300  # a wrecked model's probability may be 0


@dataclass(frozen=True)
class Measured:
    """One run in one experiment."""

    figures: Metrics
    retrained: Metrics
    distances: Distances
    seconds: float | None


def compare(names: Sequence[str], trials: int, seeds: int, repeat: int | None) -> None:
    params, series = load_params(), Series("compare")
    raw = read_yaml(paths.PARAMS)  # once, so that an edit meanwhile reaches no later trial
    names = chosen_runs(params, names)
    development, reported = _checked_rows(params, names, trials)
    settings = {name: first_setting(params.runs[name]) for name in names}
    tried: dict[str, list[Trial]] = {name: [] for name in names}
    for number in range(trials if trials > 1 else 0):
        settings = {name: next_setting(tried[name]) for name in names} if number else settings
        # The gradient attack is on no axis, and takes long.
        blocks = _blocks(raw, settings, development, {"gradient_attack": False})
        for name, found in _measure(series, f"trial-{number + 1}", blocks).items():
            tried[name].append(_trial(settings[name], found))
    if trials > 1:
        names.sort(key=lambda name: best(tried[name]).distance)
        settings = {name: best(tried[name]).setting for name in names}

    by_seed: dict[str, list[Measured]] = {name: [] for name in names}
    for number in range(seeds):
        seed, chosen = params.seed + number, names[:repeat] if number else names
        runs = {name: {**settings[name], "seeds": [seed]} for name in chosen}
        blocks = _blocks(raw, runs, reported, {})
        for name, found in _measure(series, f"seed-{seed}", blocks).items():
            by_seed[name].append(found)
    tables = [_comparison(by_seed), _trials(tried), _figures(by_seed, params.seed)]
    with replacing(paths.COMPARISON) as folder:
        for table in tables:
            write_text(folder / f"{table.name}.csv", to_csv(table))
    print_table(tables[0])
    print(f"{tables[0].caption}\nThe trials and every figure: {paths.COMPARISON.resolve()}")


def _checked_rows(
    params: Params, names: Sequence[str], trials: int
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The changes to `data` for tuning, and for the table."""
    if "retrain" not in params.models:
        raise UnspanError("Runs are compared with a retrained model. Add models.retrain.")
    rows = params.data.comparison_rows()
    if trials == 1:
        return rows or ({}, {})
    for name in names:
        if not first_setting(params.runs[name]):
            raise UnspanError(f"The objective of {name} names no `strength` to tune. Give it one.")
    if rows is None:
        raise UnspanError(
            "The block `data` leaves no other rows to tune on. Choose a part of the benchmark's "
            "rows there, or compare the runs as they are with --trials 1."
        )
    return rows


def _blocks(
    raw: Blocks, changes: Mapping[str, Blocks], data: Blocks, evaluation: Blocks
) -> dict[str, Any]:
    """The project's params with these runs alone, and with nothing to compute but the axes."""
    runs = {name: raw["runs"][name] | {"seeds": []} | dict(own) for name, own in changes.items()}
    blocks = with_runs(raw, runs)
    audited = {"models": ["retrain"], "runs": list(runs)}
    relearning = {key: dict.fromkeys(names, "relearning") for key, names in audited.items()}
    return blocks | {
        "data": {**raw["data"], **data},
        "evaluation": {**raw["evaluation"], **evaluation},
        "general": raw["general"] | {"models": [], "runs": []},
        "audits": {"settings": {}} | raw.get("audits", {}) | relearning,
        "report": blocks["report"] | {"masks": [], "each_epoch": []},
    }


def _measure(series: Series, label: str, blocks: dict[str, Any]) -> dict[str, Measured]:
    results: Results = series.run(label, blocks).results
    params, stages, retrained = parse_params(blocks), list(list_stages(Path())), results["retrain"]
    axes = axes_of(params.data, results["target"])
    return {
        name: Measured(
            results[name],
            retrained,
            distances(axes, results[name], retrained),
            run_seconds(stages, params, name),
        )
        for name in params.runs
    }


def _trial(setting: Setting, found: Measured) -> Trial:
    """Where a benchmark has no probability of its own, the audit's stands in."""
    forget = FORGET_PROBABILITY.key
    forget = forget if forget in found.figures else "audit_greedy_probability"
    ours, theirs = (max(row[forget], TINY) for row in (found.figures, found.retrained))
    kept, ideal = (row.get(RETAIN_PROBABILITY.key, 0) for row in (found.figures, found.retrained))
    total = sum(found.distances.values())
    return Trial(setting, total, ours - theirs, kept - ideal, math.log(ours / theirs))


def _comparison(by_seed: Mapping[str, Sequence[Measured]]) -> Table:
    every = [found.distances for own in by_seed.values() for found in own]
    titles = [title for title in every[0] if all(title in row for row in every)]
    rows = []
    for name, own in by_seed.items():
        cells = [mean_with_interval([found.distances[title] for found in own]) for title in titles]
        seconds = [found.seconds for found in own if found.seconds is not None]
        rows.append([name, str(len(own)), *cells, f"{fmean(seconds):.0f}" if seconds else ""])
    caption = (
        "Each figure is a distance from the retrained model, so 0 is best. Several seeds give a "
        "mean and its 95% interval. The seconds are those of unlearning with its mask."
    )
    return Table("comparison", "Comparison", caption, ["Run", "Seeds", *titles, "Seconds"], rows)


def _trials(tried: Mapping[str, Sequence[Trial]]) -> Table:
    rows = [
        [
            name,
            ", ".join(f"{key}={value:g}" for key, value in trial.setting.items()),
            "kept" if trial is best(own) else "",
            *(f"{x:.3f}" for x in (trial.distance, trial.remembered, trial.retained)),
        ]
        for name, own in tried.items()
        for trial in own
    ]
    header = ["Run", "Setting", "Choice", "Sum of distances"]
    header += ["Forget prob. gap", "Retain prob. gap"]
    return Table("trials", "Trials", "", header, rows, text_columns=3)


def _figures(by_seed: Mapping[str, Sequence[Measured]], first_seed: int) -> Table:
    models = [("retrain", first_seed, next(iter(by_seed.values()))[0].retrained)]
    for name, own in by_seed.items():
        models += [(name, seed, found.figures) for seed, found in enumerate(own, first_seed)]
    keys = list(dict.fromkeys(key for _, _, row in models for key in row))
    rows = [
        [name, str(seed), *(f"{row[key]:.6g}" if key in row else "" for key in keys)]
        for name, seed, row in models
    ]
    return Table("figures", "Figures", "", ["Model", "Seed", *keys], rows)
