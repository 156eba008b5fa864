"""All that a report is made from, in memory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from unspan.core.examples import Example, Metrics
from unspan.core.tokens import TokenValues, Votes
from unspan.metrics.own import Change, changes, count_outcomes
from unspan.metrics.summary import Log
from unspan.project.params import Params
from unspan.storage.history import History

Results = Mapping[str, Metrics]


@dataclass(frozen=True)
class Evidence:
    params: Params
    forget: Sequence[Example]
    masks: Mapping[str, Sequence[TokenValues]]
    votes: Mapping[str, Sequence[Votes]]  # of the masks that were voted
    # The rest is by model: target, retrain, then the runs.
    logs: Mapping[str, Log]
    histories: Mapping[str, History]
    benchmark: Results
    general: Results

    @cached_property
    def changes(self) -> dict[str, list[Change]]:
        """By run. Only the user's own rows have any."""
        return {name: changes(self.logs["target"], self.logs[name]) for name in self.params.runs}

    @cached_property
    def results(self) -> Results:
        return {
            name: row | count_outcomes(self.changes.get(name, [])) | self.general.get(name, {})
            for name, row in self.benchmark.items()
        }

    def kind(self, name: str) -> str:
        """`target`, `retrain`, `span` for a run on voted spans, or else `baseline`."""
        if name not in self.params.runs:
            return name
        selector = self.params.runs[name].selector
        voted = selector in self.params.selectors and self.params.weighting(selector) != "anchors"
        return "span" if voted else "baseline"
