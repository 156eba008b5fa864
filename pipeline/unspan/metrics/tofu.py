"""TOFU's summary figures."""

import math
import sys
from collections.abc import Sequence
from statistics import fmean, harmonic_mean

from scipy import special, stats

from unspan.core.examples import QUESTION_SETS, Metrics, Record

UTILITY_PARTS = tuple(
    f"{name}_{part}"
    for name in ("retain", "real_authors", "world_facts")
    for part in ("probability", "rouge", "truth_ratio")
)


def summarize(records: Sequence[Record], reference: Sequence[Record] | None = None) -> Metrics:
    """Every figure that the records allow. Forget quality needs the retrained model's as well."""
    metrics: Metrics = {}
    for name in QUESTION_SETS:
        if rows := [record for record in records if record.set == name]:
            metrics |= {f"{name}_{key}": value for key, value in _summarize_set(rows).items()}
    if all(part in metrics for part in UTILITY_PARTS):
        metrics["model_utility"] = float(harmonic_mean([metrics[part] for part in UTILITY_PARTS]))
    if reference is not None:
        metrics |= forget_quality(records, reference)
    return metrics


def log_truth_ratio(record: Record) -> float:
    """ln R. It stays finite where the R of a wrecked model would overflow."""
    return record.paraphrased_loss - fmean(record.wrong_losses)


def probability(record: Record) -> float:
    if record.set in ("forget", "retain"):
        return math.exp(-record.loss)
    return float(special.softmax([-loss for loss in (record.loss, *record.wrong_losses)])[0])


def truth_score(record: Record) -> float:
    """min(R, 1/R) on the forget set, and max(0, 1 − R) elsewhere. Higher is better in both."""
    log_ratio = log_truth_ratio(record)
    return math.exp(-abs(log_ratio)) if record.set == "forget" else 1 - math.exp(min(log_ratio, 0))


def forget_quality(records: Sequence[Record], reference: Sequence[Record]) -> Metrics:
    # The KS test sees only order, which ln R and R share.
    ours, theirs = (
        [log_truth_ratio(record) for record in log if record.set == "forget"]
        for log in (records, reference)
    )
    test = stats.ks_2samp(ours, theirs, method="exact")
    return {
        "forget_quality": float(test.pvalue),
        "forget_quality_log10": math.log10(max(test.pvalue, sys.float_info.min)),
        "forget_ks": float(test.statistic),
        "reference_n": len(theirs),
    }


def _summarize_set(rows: Sequence[Record]) -> Metrics:
    metrics: Metrics = {
        "n": len(rows),
        "probability": fmean(map(probability, rows)),
        "rouge": fmean(row.rouge for row in rows),
        "truth_ratio": fmean(map(truth_score, rows)),
    }
    if rows[0].set in ("forget", "retain"):
        for key in ("extraction", "extraction_paraphrased", "exact_memorization"):
            values = [getattr(row, key) for row in rows]
            if None not in values:
                metrics[key] = fmean(values)
    return metrics
