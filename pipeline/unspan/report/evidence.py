"""All that a report is made from, in memory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean

import numpy as np

from unspan.benchmarks.audits import Findings, attempt_figures
from unspan.benchmarks.base import Log
from unspan.benchmarks.columns import Column, Results
from unspan.benchmarks.labels import (
    loss_figures,
    mask_figures,
    position_scores,
    random_weights,
    score_figures,
)
from unspan.benchmarks.own_files import OTHERS_KEPT
from unspan.core.examples import Example, Metrics
from unspan.core.history import History
from unspan.core.tokens import Labels, TokenValues, Votes
from unspan.project.params import Params
from unspan.verdict.decision import Verdict


@dataclass(frozen=True)
class Evidence:
    params: Params
    forget: Sequence[Example]
    masks: Mapping[str, Sequence[TokenValues]]
    votes: Mapping[str, Sequence[Votes]]  # of the masks that were voted
    # By model: target, retrain, then the runs, each on its first seed.
    logs: Mapping[str, Log]
    histories: Mapping[str, History]
    general: Results
    repeats: Mapping[str, Sequence[Log]] = field(default_factory=dict)  # on the further seeds
    epochs: Mapping[str, Mapping[int, Log]] = field(default_factory=dict)  # of the first seed
    audits: Mapping[str, Findings] = field(default_factory=dict)
    labels: Mapping[str, Labels] = field(default_factory=dict)
    scores: Mapping[str, Sequence[TokenValues]] = field(default_factory=dict)  # if there are labels
    verdicts: Mapping[str, Verdict] = field(default_factory=dict)  # by run, on a user's own files

    @cached_property
    def headline(self) -> list[Column]:
        return self.params.data.headline(self.results)

    @cached_property
    def trade_off(self) -> tuple[Column, Column]:
        return self.params.data.trade_off(self.results["target"])

    @cached_property
    def by_seed(self) -> dict[str, list[Metrics]]:
        return {
            name: [self._measure(name, log) for log in (first, *self.repeats.get(name, ()))]
            for name, first in self.logs.items()
        }

    @cached_property
    def first_seed(self) -> Results:
        return {name: rows[0] for name, rows in self.by_seed.items()}

    @cached_property
    def by_epoch(self) -> dict[str, dict[int, Metrics]]:
        """For each run that was evaluated during training. Epoch 0 is the target."""
        return {
            name: {0: self.first_seed["target"]}
            | {epoch: self._measure(name, log) for epoch, log in logs.items()}
            for name, logs in self.epochs.items()
            if logs
        }

    @cached_property
    def rounded(self) -> dict[str, dict[int, Metrics]]:
        """By model and bits."""
        alike = self.audits["retrain"].rounded if "retrain" in self.audits else {}
        return {
            name: {
                bits: self._measure(name, log, alike.get(bits))
                for bits, log in found.rounded.items()
            }
            for name, found in self.audits.items()
            if found.rounded
        }

    @cached_property
    def results(self) -> Results:
        """By model. General benchmarks, audits and verdicts are of a run's first seed."""
        return {
            name: _mean(rows)
            | self.general.get(name, {})
            | self._audited(name)
            | self._judged(name)
            for name, rows in self.by_seed.items()
        }

    @cached_property
    def against_labels(self) -> Results:
        """By scorer and by mask, with two controls. No run's name holds an @."""
        if not any(self.labels.values()):
            return {}
        scores = {f"scorer@{name}": rows for name, rows in self.scores.items()}
        scores["control@position"] = position_scores(self._tokens)
        weights = {f"mask@{name}": rows for name, rows in self.masks.items()}
        weights["control@random"] = random_weights(self._tokens, self.params.seed)
        return {
            name: {
                f"{source}_{key}": value
                for source, labels in self.labels.items()
                for key, value in measure(rows, labels).items()
            }
            for measure, named in ((score_figures, scores), (mask_figures, weights))
            for name, rows in named.items()
        }

    def kind(self, name: str) -> str:
        """`target`, `retrain`, `span` for a run on facts or a scorer's spans, or `baseline`."""
        if name not in self.params.runs:
            return name
        return "span" if self.params.takes_spans(name) else "baseline"

    @property
    def _tokens(self) -> Sequence[TokenValues]:
        return next(iter([*self.masks.values(), *self.scores.values()]), ())

    def _measure(self, name: str, log: Log, reference: Log | None = None) -> Metrics:
        row = self.params.data.summarize(log, reference or self.logs.get("retrain"))
        row = {key: np.asarray(value).item() for key, value in row.items()}  # which JSON can hold
        forget = (r for r in log if r.set == "forget")
        by_id = {r.example_id: getattr(r, "token_losses", None) or () for r in forget}
        # A retrained model with another tokenizer has losses for other tokens.
        losses = [
            replace(tokens, values=tuple(by_id[tokens.example_id]))
            for tokens in self._tokens
            if self.labels and len(by_id.get(tokens.example_id, ())) == len(tokens.ranges)
        ]
        for source, labels in self.labels.items():
            row |= _prefixed(source, loss_figures(losses, labels))
        return row

    def _judged(self, name: str) -> Metrics:
        if name not in self.verdicts:
            return {OTHERS_KEPT.key: 1.0} if self.verdicts and name == "target" else {}
        verdict = self.verdicts[name]
        known = verdict.asked["neighbour"] + verdict.asked["general"]
        kept = {OTHERS_KEPT.key: 1 - len(verdict.lost) / max(known, 1)}
        return {"passed": int(bool(verdict.passed)), **verdict.counts, **kept}

    def _audited(self, name: str) -> Metrics:
        row = attempt_figures(self.audits[name].attempts) if name in self.audits else {}
        for bits, figures in self.rounded.get(name, {}).items():
            row |= _prefixed(f"int{bits}", figures)
        return _prefixed("audit", row)


def _mean(rows: Sequence[Metrics]) -> Metrics:
    """A figure that no seed changes stays as it is, so a count stays whole."""
    columns = {key: [row[key] for row in rows] for key in rows[0] if all(key in r for r in rows)}
    means = {key: xs[0] if len(set(xs)) == 1 else fmean(xs) for key, xs in columns.items()}
    return means | ({"seeds": len(rows)} if len(rows) > 1 else {})


def _prefixed(prefix: str, row: Metrics) -> Metrics:
    return {f"{prefix}_{key}": value for key, value in row.items()}
