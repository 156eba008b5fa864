"""What the audits brought back."""

from collections.abc import Sequence

from unspan.report.columns import Column, figures
from unspan.report.evidence import Evidence
from unspan.report.table import Table


def audit_tables(evidence: Evidence, headline: Sequence[Column]) -> list[Table]:
    settings = evidence.params.audits.settings
    asking = [
        Column("audit_greedy", "Greedy"),
        Column("audit_sampled_once", "One sample"),
        Column("audit_sampled", f"Any of {settings.samples} samples"),
        Column("audit_paraphrased", "Paraphrased"),
        Column("audit_forced", "Forced start"),
    ]
    relearning = [
        Column("audit_before_relearning", "Fact before"),
        Column("audit_relearned", "Fact after"),
        Column("audit_before_relearning_probability", "Prob. before"),
        Column("audit_relearned_probability", "Prob. after"),
    ]
    rounded = {
        f"{name}, {label}": row
        for name, by_bits in evidence.rounded.items()
        for label, row in (
            ("as saved", evidence.first_seed[name]),
            *((f"{bits} bits", row) for bits, row in by_bits.items()),
        )
    }
    yardstick = (
        " retrain shows what comes without knowing the facts."
        if "retrain" in evidence.audits
        else " Some of that is guessed: to see how much, audit a model that never saw the facts."
    )
    return [
        Table(
            "audit-asking",
            "Audit: other ways to ask",
            "The share of forget rows in which an answer gives the fact, which is the row's "
            "weightiest key word. A forced start is the true text up to that word." + yardstick,
            *figures(evidence.results, asking),
        ),
        Table(
            "audit-relearning",
            "Audit: relearning",
            f"Half of the forget rows are taught again for {settings.relearning.epochs} epochs, "
            "and the others are asked." + yardstick,
            *figures(evidence.results, relearning),
        ),
        Table(
            "audit-rounding",
            "Audit: rounded weights",
            "The same evaluation after quantising. A rounded model is held against retrain "
            "rounded alike, if that was audited too, and else against retrain as saved.",
            *figures(rounded, headline, "Weights"),
        ),
    ]
