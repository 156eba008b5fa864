"""Questions that look back: at the facts of earlier requests, and at the first model."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from unspan.core.examples import Example
from unspan.models.asking import Asker
from unspan.verdict.decision import Verdict, values_said
from unspan.verdict.general import KNOWLEDGE
from unspan.verdict.questioning import question_run
from unspan.verdict.records import SEEKING, Questioning, Recheck
from unspan.verdict.settings import VerdictSettings


def recheck(asker: Asker, earlier: Questioning) -> Recheck:
    """Only counts come back, so that this project holds none of the earlier one's text."""
    seeking = _only(earlier, _places(earlier, *SEEKING))
    verdict = Verdict(seeking, question_run(asker, seeking, []), VerdictSettings())
    return Recheck(len(verdict.outcomes), len(verdict.leaks), len(seeking.probes))


def with_first_model(
    target: Questioning, general: Collection[str], first: Asker | None, retain: Sequence[Example]
) -> Questioning:
    """`general` is what `general_known` found in the first request.

    Of the first model's answers only the expected values are kept, for it knows erased people.
    """
    said = {
        place: probe.expected * (probe.wording in general)
        for place, probe in enumerate(target.probes)
        if _is_built_in(target, place)
    }
    if first:
        places = _places(target, "retain")
        answers = question_run(first, _only(target, places), retain)
        for place, answer in zip(places, answers, strict=True):
            said[place] = tuple(values_said(target.probes[place], answer))
    return replace(target, first_said=said, first_was_asked=first is not None)


def general_known(target: Questioning) -> list[str]:
    rows = enumerate(zip(target.probes, target.answers, strict=True))
    return [p.wording for n, (p, a) in rows if _is_built_in(target, n) and values_said(p, a)]


def _is_built_in(target: Questioning, place: int) -> bool:
    """Unlike the general questions that a model wrote."""
    probe = target.probes[place]
    asked = (probe.prompt == q or probe.start == s.rpartition(" ")[0] for q, s in KNOWLEDGE)
    return probe.way == "general" and any(asked)


def _places(target: Questioning, *ways: str) -> list[int]:
    return [place for place, probe in enumerate(target.probes) if probe.way in ways]


def _only(target: Questioning, places: Sequence[int]) -> Questioning:
    along = target.distributions
    return replace(
        target,
        probes=[target.probes[place] for place in places],
        answers=[target.answers[place] for place in places],
        distributions={new: along[old] for new, old in enumerate(places) if old in along},
        first_said={},
    )
