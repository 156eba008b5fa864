"""What a reader must know before trusting the tables."""

from unspan.core.examples import Metrics
from unspan.report.columns import (
    HELD_OUT_PROBABILITY,
    KNOWMEM_RETAIN,
    RETAIN_PROBABILITY,
    UTILITY,
    VERBMEM_RETAIN,
)
from unspan.report.evidence import Evidence
from unspan.storage.history import mean_gap

# A run that keeps less than this share of the target's figure has not forgotten; it has broken.
WRECKED_BELOW = 0.5


def wrecked(evidence: Evidence) -> dict[str, str]:
    """For each run that wrecked the model on any seed, a warning that says what it lost."""
    target = evidence.first_seed["target"]
    return {
        name: f"{name} wrecked the model, so its forgetting means little: {' and '.join(lost)}."
        for name in evidence.params.runs
        if (lost := max((_losses(target, row) for row in evidence.by_seed[name]), key=len))
    }


def caveats(evidence: Evidence) -> list[str]:
    params, target = evidence.params, evidence.first_seed["target"]
    data, found = params.data, []
    if data.source == "files":
        found += _left_out(evidence)
    elif "retrain" not in evidence.logs:
        found.append(
            f"{'PrivLeak' if data.source == 'muse' else 'Forget quality'} is missing: it needs a "
            "retrained model under models.retrain, or its log under report.reference_log."
        )
    elif data.source == "muse" and "privleak" not in target:
        found.append(
            "PrivLeak is undefined: the retrained model has no Min-K% scores, or scores every "
            "forget text below every holdout text."
        )
    if log := params.report.reference:
        found.append(
            f"retrain is read from {log.name}, on the rows that were evaluated here. It is a fair "
            "reference only if it comes from the target's base model, prompt and training."
        )
    if log and log.suffix == ".json" and data.source == "muse":
        found.append(
            "retrain's ROUGE is stemmed, as open-unlearning logs it. The other rows' is not."
        )
    if target.get("reference_n") not in (None, target.get("forget_n")):
        found.append(
            f"The reference has {target['reference_n']} forget rows and the runs "
            f"{target['forget_n']}. Lower evaluation.forget_rows: p compares only at equal n."
        )
    if data.source == "muse" and data.tokens:
        found.append(
            "KnowMem carries no signal at this size: its questions are about whole articles, and "
            f"the models learned only the first {data.tokens} tokens of some."
        )
    if data.source == "muse" and (data.forget_split, data.retain_split) == (
        "raw/forget",
        "privleak/retain",
    ):
        found.append("privleak/retain stands in for MUSE's retain set, and is also evaluated.")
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
        f"{name} used all its epochs without reaching its levels. Raise its epochs or its lr."
        for name in params.runs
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
    run, history = evidence.params.runs[name], evidence.histories.get(name)
    if run.objective != "level" or not history or not run.tolerance:
        return False
    return mean_gap([s for s in history if s["epoch"] == history[-1]["epoch"]]) >= run.tolerance


def _left_out(evidence: Evidence) -> list[str]:
    target, limits, found = evidence.first_seed["target"], evidence.params.evaluation, []
    if target["forget_n"] < len(evidence.forget):
        found.append(
            f"Only the first {target['forget_n']} of {len(evidence.forget)} forget rows were "
            "evaluated. Set evaluation.forget_rows to null for all."
        )
    if limits.other_rows in (target["retain_n"], target.get("held_out_n", 0)):
        found.append(
            f"Harm is measured on the first {limits.other_rows} rows of a set, as "
            "evaluation.other_rows says."
        )
    if "held_out_n" not in target:
        found.append(
            "No retain row was held out, so harm is measured on rows that unlearning protected, "
            "and understated. Holding out takes 10 retain rows and data.held_out above 0."
        )
    return found


def _losses(target: Metrics, run: Metrics) -> list[str]:
    # KnowMem is noise wherever texts were cut, which is where VerbMem is measured on retain text.
    muse = VERBMEM_RETAIN if VERBMEM_RETAIN.key in target else KNOWMEM_RETAIN
    return [
        f"{column.key.replace('_', ' ')} fell from {column.cell(target)} to {column.cell(run)}"
        for column in (RETAIN_PROBABILITY, HELD_OUT_PROBABILITY, UTILITY, muse)
        if column.key in target and run[column.key] < WRECKED_BELOW * target[column.key]
    ]
