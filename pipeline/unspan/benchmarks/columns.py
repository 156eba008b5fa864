"""Figures as columns, and tables as cells of text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from unspan.core.examples import Metrics

Results = Mapping[str, Metrics]  # by model: target, retrain, then the runs


@dataclass(frozen=True)
class Column:
    key: str  # in a benchmark's summary
    title: str
    format: str = ".3f"
    optional: bool = False  # left out where no model has the figure
    higher_is_better: bool = False  # read only of the figure that measures forgetting
    ideal: float | None = None  # stands for retrain's, in a figure that is measured against it

    def cell(self, metrics: Metrics) -> str:
        return self.text(metrics[self.key]) if self.key in metrics else ""

    def text(self, value: float) -> str:
        """A count's mean over seeds need not be whole."""
        return format(
            value, ".1f" if self.format == "d" and isinstance(value, float) else self.format
        )


@dataclass(frozen=True)
class Axis:
    """One respect in which `unspan compare` holds a model against the retrained one."""

    title: str
    columns: Sequence[Column]  # the largest gap among them counts
    scale: float = 1.0  # their range


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int = 1  # the first ones; the rest hold numbers
    on_page: bool = True  # or only behind its links


FORGET_PROBABILITY = Column("forget_probability", "Forget prob.")
RETAIN_PROBABILITY = Column("retain_probability", "Retain prob.")
HOLDOUT_PROBABILITY = Column("holdout_probability", "Holdout prob.")


def table_cells(
    results: Results, shown: Sequence[Column], first: str = "Model", keep_empty: bool = False
) -> tuple[list[str], list[list[str]]]:
    """A table's header and rows."""
    cells = {name: [column.cell(row) for column in shown] for name, row in results.items()}
    rows = [[name, *row] for name, row in cells.items() if keep_empty or any(row)]
    return [first, *(column.title for column in shown)], rows
