"""What a reader must know before trusting the tables."""

from unspan.benchmarks.columns import RETAIN_PROBABILITY, Column
from unspan.core.examples import Metrics
from unspan.core.history import last_epoch
from unspan.objectives.erase import Erase
from unspan.report.evidence import Evidence

# A run that keeps less than this share of the target's figure has not forgotten; it has broken.
WRECKED_BELOW = 0.5


def wrecked(evidence: Evidence) -> dict[str, str]:
    """For each run that wrecked the model on any seed, a warning that says what it lost."""
    target, kept = evidence.first_seed["target"], evidence.trade_off[0]
    return {
        name: f"{name} wrecked the model, so its forgetting means little: {' and '.join(lost)}."
        for name in evidence.params.runs
        if (lost := max((_losses(target, row, kept) for row in evidence.by_seed[name]), key=len))
    }


def caveats(evidence: Evidence) -> list[str]:
    params, target = evidence.params, evidence.first_seed["target"]
    log, has_reference = params.report.reference, "retrain" in evidence.logs
    found = params.data.missing(target, has_reference)
    if found and not has_reference:
        found[0] += " Add models.retrain, or name its log as report.reference_log."
    shown = {*evidence.headline, *evidence.trade_off}
    absent = sorted(c.key for c in shown if not any(c.key in r for r in evidence.results.values()))
    if absent and not found:
        found.append(
            f"The benchmark has columns for {', '.join(absent)}, but its summary lacks that."
        )
    if log:
        found.append(
            f"retrain is read from {log.name}, on the rows that were evaluated here. It is a fair "
            "reference only if it comes from the target's base model, prompt and training."
        )
    found += params.data.caveats(target, len(evidence.forget), params.evaluation, log)
    found += [
        f"labels.{name} matches no forget text, so nothing is measured against it."
        for name, labels in evidence.labels.items()
        if not labels
    ]
    if repeated := [name for name, logs in evidence.repeats.items() if logs]:
        found.append(
            f"The figures of {', '.join(repeated)} are means over seeds. Answers, curves, audits "
            "and any verdict are of the first seed."
        )
    found += [
        f"{name} still found faults after its last round. Raise its rounds."
        if isinstance(run.objective, Erase)
        else f"{name} used all its epochs without reaching its goal. Raise its epochs or its lr."
        for name, run in params.runs.items()
        if fell_short(evidence, name)
    ]
    by_scorer = {params.selectors[name].scorer: votes for name, votes in evidence.votes.items()}
    for scorer, votes in by_scorer.items():
        if unmatched := sum(row.unmatched for row in votes):
            found.append(
                f"{unmatched} of the {sum(row.samples for row in votes)} spans written for "
                f"{scorer} match nothing in their text. Each counts as a vote for no token."
            )
    return found


def fell_short(evidence: Evidence, name: str) -> bool:
    """Whether the run's objective has a goal that it did not reach."""
    objective, history = evidence.params.runs[name].objective, evidence.histories.get(name, [])
    return bool(history) and objective.is_done(last_epoch(history)) is False


def _losses(target: Metrics, run: Metrics, kept: Column) -> list[str]:
    return [
        f"{column.key.replace('_', ' ')} fell from {column.cell(target)} to {column.cell(run)}"
        for column in dict.fromkeys((RETAIN_PROBABILITY, kept))
        if column.key in target and run[column.key] < WRECKED_BELOW * target[column.key]
    ]
