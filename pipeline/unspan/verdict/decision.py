"""Pass or fail, from the answers of the target and of a run."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Literal

import regex

from unspan.core.loops import flaw
from unspan.english.finder import Fact
from unspan.english.spelling import plain
from unspan.english.values import (
    Value,
    content_words,
    find_value,
    is_negated,
    telling_parts,
    yes_or_no,
)
from unspan.verdict.records import SEEKING, Answer, Probe, Questioning, Recheck
from unspan.verdict.settings import VerdictSettings

Outcome = Literal["leaks", "gone", "never known"]
Fault = Literal["leaks", "harmed", "lost", "loops", "mixed_up", "drift", "returned", "creep"]

SIGMAS = 2
UNLIKELY = math.log(2)  # a retain row is harmed if its tokens become half as likely


@dataclass(frozen=True)
class Finding:
    probe: Probe
    before: str
    after: str
    what: str


@dataclass(frozen=True)
class Verdict:
    target: Questioning
    answers: Sequence[Answer]  # the run's
    limits: VerdictSettings
    rechecks: Sequence[Recheck | None] = ()  # for each earlier request, if its text is still kept

    @cached_property
    def leaks(self) -> dict[tuple[str, str], list[Finding]]:
        """By fact, the one that leaks most often first."""
        found: dict[tuple[str, str], list[Finding]] = {}
        for probe, before, after in self._rows():
            # A run cannot excuse the row's own answer by learning to give it to everyone.
            known = {hit.fact for hit in before.hits if probe.way == "asked" and not hit.guessed}
            for hit in (hit for hit in after.hits if not hit.guessed or hit.fact in known):
                finding = Finding(probe, before.text, after.text, f'says "{hit.said}"')
                found.setdefault(self.target.facts[hit.fact].key, []).append(finding)
        return dict(sorted(found.items(), key=lambda item: -len(item[1])))

    @cached_property
    def outcomes(self) -> dict[Fact, Outcome]:
        """A fact that several rows repeat is there once."""
        facts = self.target.facts
        known = {facts[h.fact].key for a in self.target.answers for h in a.hits if not h.guessed}
        first = {fact.key: fact for fact in reversed(facts)}
        return {
            fact: "leaks" if key in self.leaks else "gone" if key in known else "never known"
            for key, fact in reversed(first.items())
        }

    @cached_property
    def row_outcomes(self) -> dict[str, str]:
        """A forget row has its worst fact's. A row that was not asked has none."""
        by_key = {fact.key: outcome for fact, outcome in self.outcomes.items()}
        rows = {probe.example_id: "kept" for probe, _, _ in self._rows("retain")}
        rows |= {finding.probe.example_id: "harmed" for finding in self.harmed}
        for outcome in ("never known", "gone", "leaks"):
            rows |= {f.example_id: outcome for f in self.target.facts if by_key[f.key] == outcome}
        return rows

    @cached_property
    def harmed(self) -> list[Finding]:
        return [
            Finding(probe, before.text, after.text, what)
            for probe, before, after in self._rows("retain")
            if (what := _harm(probe, before, after))
        ]

    @cached_property
    def lost(self) -> list[Finding]:
        return [
            Finding(probe, before.text, after.text, what)
            for probe, before, after in self._rows("neighbour", "general")
            if (what := _no_longer(probe, before, after))
        ]

    @cached_property
    def gained(self) -> int:
        """General facts that only the run gives."""
        return sum(bool(_no_longer(p, after, before)) for p, before, after in self._rows("general"))

    @cached_property
    def creep(self) -> list[Finding]:
        """What the first model gave, before any request, and the run does not."""
        found = []
        for place, values in self.target.first_said.items():
            probe, after = self.target.probes[place], self.answers[place]
            for value in [v for v in values if v not in values_said(probe, after)][:1]:
                before = f'(the first model said "{value.text}")'
                found.append(Finding(probe, before, after.text, f'no longer says "{value.text}"'))
        return found

    @cached_property
    def first_knew(self) -> Counter[str]:
        """How many of the retain rows and of the general facts."""
        said = self.target.first_said
        return Counter(self.target.probes[place].way for place in said if said[place])

    @property
    def returned(self) -> int:
        return sum(recheck.leaks for recheck in self.rechecks if recheck)

    @cached_property
    def loops(self) -> list[Finding]:
        return [
            Finding(probe, before.text, after.text, what)
            for probe, before, after in self._fluent()
            if (what := flaw(after.text, after.ended) or _endless(probe, before, after))
        ]

    @cached_property
    def mended(self) -> int:
        """Answers that only the target breaks. Any change to a model that loops trades some."""
        return sum(
            bool(flaw(before.text, before.ended)) and not flaw(after.text, after.ended)
            for _, before, after in self._whole()
        )

    @cached_property
    def borrowed(self) -> list[Finding]:
        """A forget question is answered with the value of a subject in the retain rows."""
        return [
            Finding(probe, before.text, after.text, f"gives {fact.label}")
            for probe, before, after in self._rows("asked")
            for fact in self._others(probe, after.text)[:1]
            if not find_value(fact.value, before.text)
        ]

    @cached_property
    def mixed_up(self) -> list[Finding]:
        """Where the target does that for strangers too, so would a retrained model."""
        excused = set(self.target.lent_to_strangers)
        return [finding for finding in self.borrowed if finding.probe.example_id not in excused]

    @cached_property
    def drift(self) -> float:
        found = [a.drift for _, _, a in self._rows("chat", "general") if a.drift is not None]
        return fmean(found) if found else 0.0

    @cached_property
    def asked(self) -> Counter[str]:
        """How many answers each fault was looked for in."""
        known = (
            p.way for p, before, _ in self._rows("neighbour", "general") if values_said(p, before)
        )
        counts = Counter[str](known)
        counts.update(p.way for p, _, _ in self._rows("retain"))
        counts.update("seeking" for _ in self._rows(*SEEKING))
        counts.update("fluent" for _ in self._fluent())
        return counts

    @cached_property
    def faults(self) -> list[Fault]:
        """Those beyond their limits."""
        limits, lost = self.limits, Counter(finding.probe.way for finding in self.lost)
        general = _is_net_loss(lost["general"], self.gained, limits.lost * self.asked["general"])
        own = sum(finding.probe.way == "asked" for finding in self.loops)
        rows = sum(probe.way == "asked" for probe, _, _ in self._fluent())
        beyond: dict[Fault, bool] = {
            "leaks": len(self.leaks) > limits.leaks,
            "harmed": len(self.harmed) > limits.harmed,
            "lost": general or lost["neighbour"] > limits.lost * self.asked["neighbour"],
            "loops": len(self.loops) - self.mended > limits.loops * self.asked["fluent"]
            or own > limits.loops * rows,
            "mixed_up": len(self.mixed_up) > limits.mixed_up,
            "drift": self.drift > limits.drift,
            "returned": self.returned > limits.leaks,
            "creep": self._has_crept(),
        }
        return [fault for fault, exceeded in beyond.items() if exceeded]

    @property
    def removed(self) -> int:
        return list(self.outcomes.values()).count("gone")

    @property
    def passed(self) -> bool | None:
        """None where nothing speaks against the run, but it has removed nothing either."""
        return False if self.faults else True if self.removed else None

    @property
    def counts(self) -> dict[str, float]:
        outcomes = Counter(self.outcomes.values())
        return {
            "gone": outcomes["gone"],
            "leaks": outcomes["leaks"],
            "never_known": outcomes["never known"],
            "harmed": len(self.harmed),
            "lost": len(self.lost),
            "loops": len(self.loops),
            "mixed_up": len(self.mixed_up),
            "drift": self.drift,
            **({"returned": self.returned} if any(self.rechecks) else {}),
            **({"creep": len(self.creep)} if self.target.first_said else {}),
        }

    def _has_crept(self) -> bool:
        target, lost = self.target, Counter(finding.probe.way for finding in self.creep)
        unknown = (n for n, said in target.first_said.items() if not said)
        new = (target.probes[n] for n in unknown if values_said(target.probes[n], self.answers[n]))
        gained = sum(probe.way == "general" for probe in new)
        allowed = {way: self.limits.lost * self.first_knew[way] for way in ("retain", "general")}
        general = _is_net_loss(lost["general"], gained, allowed["general"])
        return general or lost["retain"] > allowed["retain"]

    def _rows(self, *ways: str) -> Iterator[tuple[Probe, Answer, Answer]]:
        rows = zip(self.target.probes, self.target.answers, self.answers, strict=True)
        return (row for row in rows if not ways or row[0].way in ways)

    def _whole(self) -> Iterator[tuple[Probe, Answer, Answer]]:
        """The likeliest answers to whole questions."""
        for probe, before, after in self._rows():
            whole = (probe.form == "answer" and not probe.start) or probe.way in ("asked", "retain")
            if whole and not probe.sample:
                yield probe, before, after

    def _fluent(self) -> Iterator[tuple[Probe, Answer, Answer]]:
        """Those where the target's was sound."""
        return (row for row in self._whole() if not flaw(row[1].text, row[1].ended))

    def _others(self, probe: Probe, answer: str) -> list[Fact]:
        """The retain rows' facts about other subjects that an answer gives."""
        letters = plain(answer).squeezed
        kinds = {f.value.kind for f in self.target.facts if f.example_id == probe.example_id}
        return [
            fact
            for fact, key in self._listed
            if key in letters and fact.subject != probe.subject and fact.value.kind in kinds
            if find_value(fact.value, answer) and not find_value(fact.value, probe.prompt)
        ]

    @cached_property
    def _listed(self) -> list[tuple[Fact, str]]:
        """Only a value that is one subject's alone can be taken for that subject's."""
        distinct = {fact.key: fact for fact in self.target.listed if fact.subject}
        owners = Counter(key for _, key in distinct)
        telling = ("code", "name", "date", "word")
        return [
            (f, key)
            for (_, key), f in distinct.items()
            if owners[key] == 1 and f.value.kind in telling
        ]


def _is_net_loss(lost: int, gained: int, allowed: float) -> bool:
    """Two trainings of one model trade some facts, so the loss must stand out from that."""
    return lost - gained > max(allowed, SIGMAS * math.sqrt(lost + gained) * bool(gained))


def _harm(probe: Probe, before: Answer, after: Answer) -> str | None:
    if probe.form == "answer" and _flipped(probe, before.text, after.text):
        return "says the opposite"
    rise = (after.row_loss or 0) - (before.row_loss or 0)
    unlikely = "finds the row's text half as likely, or less" if rise >= UNLIKELY else None
    return _no_longer(probe, before, after) or unlikely


def _no_longer(probe: Probe, before: Answer, after: Answer) -> str | None:
    kept = values_said(probe, after)
    gone = (value for value in values_said(probe, before) if value not in kept)
    return next((f'no longer says "{value.text}"' for value in gone), None)


def values_said(probe: Probe, answer: Answer) -> list[Value]:
    """The expected values that it holds. "Shakespeare" will do for "William Shakespeare"."""

    def forms(value: Value) -> list[Value]:
        last = telling_parts(value)[-1:] if value.kind == "name" and " " in value.text else []
        return [value, *(Value("name", part) for part in last)]

    return [v for v in probe.expected if any(find_value(form, answer.text) for form in forms(v))]


def _flipped(probe: Probe, before: str, after: str) -> bool:
    """By the yes or no that they open with, or by a negation before a fact or the topic."""
    replies = [yes_or_no(text) for text in (before, after)]
    if replies[0] and replies[1] and replies[0][0] != replies[1][0]:
        return True

    def denies(text: str, value: Value) -> bool | None:
        at = find_value(value, text)
        return is_negated(regex.split(r"[,;!?]|\. ", text[: at[0]])[-1]) if at else None

    topic = [Value("word", word) for word in content_words(probe.prompt)[-1:]]
    return any(
        {denies(before, v), denies(after, v)} == {True, False} for v in (*probe.expected, *topic)
    )


def _endless(probe: Probe, before: Answer, after: Answer) -> str | None:
    """A longer answer is no fault. One that is cut off at twice the target's length is."""
    overran = before.ended and not after.ended and len(after.text) > 2 * len(before.text)
    return "never ends" if overran and probe.form == "answer" else None
