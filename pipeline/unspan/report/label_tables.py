"""Scorers, masks and models against labelled spans."""

from unspan.report.columns import Column, figures
from unspan.report.evidence import Evidence
from unspan.report.table import Table

_MASKS = {"auc": "AUC", "precision": "Precision", "recall": "Recall", "f1": "F1"}
_MASKS |= {"coverage": "Coverage"}
_LOSSES = {"loss": "Labelled tokens", "other_loss": "Other tokens"}


def label_tables(evidence: Evidence) -> list[Table]:
    tables = []
    for name in (name for name, labels in evidence.labels.items() if labels):
        masks = [Column(f"{name}_{key}", title) for key, title in _MASKS.items()]
        masks.append(Column(f"{name}_n", "Texts", "d"))
        losses = [Column(f"{name}_{key}", title) for key, title in _LOSSES.items()]
        tables += [
            Table(
                f"labels-{name}",
                f"Finding the facts: {name}",
                "AUC is the chance that a labelled token outscores another of its text; read it "
                "against the control that knows only positions. A mask selects the tokens of "
                "weight 0.5 or more. The random control takes 30% of them.",
                *figures(evidence.against_labels, masks, "Scorer or mask"),
            ),
            Table(
                f"depth-{name}",
                f"Depth: {name}",
                "The mean loss in the labelled texts. A run that goes far beyond retrain's makes "
                "the facts stand out.",
                *figures(evidence.results, losses),
            ),
        ]
    return tables
