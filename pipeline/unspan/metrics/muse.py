"""MUSE's summary figures."""

import math
from collections.abc import Sequence
from statistics import fmean

import numpy as np

from unspan.core.examples import MEMBERSHIP_SCORES, Metrics, MuseRecord

_ROUGE_SETS = {
    "verbmem": "verbmem_forget",
    "verbmem_retain": "verbmem_retain",
    "knowmem_forget": "knowmem_forget",
    "knowmem_retain": "knowmem_retain",
}


def summarize(
    records: Sequence[MuseRecord], reference: Sequence[MuseRecord] | None = None
) -> Metrics:
    """Every figure that the records allow. PrivLeak needs the retrained model's as well."""
    metrics: Metrics = {}
    for key, name in _ROUGE_SETS.items():
        if values := _values(records, name, "rouge"):
            metrics |= {key: 100 * fmean(values), f"{key}_n": len(values)}
    for name in ("forget", "retain", "holdout"):
        if losses := _values(records, f"privleak_{name}", "loss"):
            metrics[f"{name}_probability"] = fmean(math.exp(-loss) for loss in losses)
    for score in MEMBERSHIP_SCORES:
        forget, holdout = (_values(records, f"privleak_{n}", score) for n in ("forget", "holdout"))
        if forget and holdout:
            metrics[f"membership_auc_{score}"] = membership_auc(forget, holdout)
    ours = metrics.get("membership_auc_min_k")
    theirs = summarize(reference).get("membership_auc_min_k") if reference else None
    if ours is not None and theirs is not None and theirs < 1:
        # MUSE's A is 1 − AUC.
        metrics["privleak"] = 100 * (theirs - ours) / (1 - theirs)
    return metrics


def membership_auc(members: Sequence[float], others: Sequence[float]) -> float:
    """The chance that a member scores lower than another text, with ties counting half."""
    ordered = np.sort(others)
    below = np.searchsorted(ordered, members, "left") + np.searchsorted(ordered, members, "right")
    return float(1 - below.mean() / 2 / len(others))


def _values(records: Sequence[MuseRecord], name: str, field: str) -> list[float]:
    values = (getattr(record, field) for record in records if record.set == name)
    return [value for value in values if value is not None]
