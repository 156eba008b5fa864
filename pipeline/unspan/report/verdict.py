"""A verdict in plain words: the decision, its reasons, the worst examples and what to try."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from typing import Any

from unspan.project import paths
from unspan.report.advice import advice
from unspan.report.evidence import Evidence
from unspan.report.notes import wrecked
from unspan.verdict.decision import Fault, Finding, Outcome, Verdict

NAMED = 5
IN_TERMINAL = 6  # examples
QUOTED = 160  # characters of an answer
CANNOT_PROVE = (
    "A pass means that these questions found nothing. The verdict goes by words, so it misses a "
    "fact that is given in synonyms. No questioning can prove that a fact is out of the weights: "
    "quantising or a little fine-tuning may bring it back."
)
NO_RETAIN = (
    "There is no retain file. Text that the model wrote stood in for one, and only the checks "
    "below looked for harm."
)
_REASONS: dict[Fault, str] = {
    "leaks": "still gives facts away",
    "harmed": "harms retain rows",
    "lost": "has lost knowledge that no file lists",
    "loops": "gives broken answers",
    "mixed_up": "gives out other subjects' values",
    "drift": "has drifted from the target",
    "returned": "gives away facts of an earlier request",
    "creep": "has lost too much since the first model",
}


@dataclass(frozen=True)
class Description:
    passed: bool
    decision: str
    lines: dict[str, str]  # sentences under their headings
    text: list[str]  # for a terminal
    summary: dict[str, Any]  # for scripts. It holds none of the user's text


def best_run(evidence: Evidence) -> str | None:
    """Of those that removed a fact: one that passes, or else the one with the fewest faults."""
    broken = wrecked(evidence)

    def faults(name: str) -> tuple[float, ...]:
        verdict = evidence.verdicts[name]
        harm = (verdict.harmed, verdict.lost, verdict.loops, verdict.mixed_up)
        return not verdict.passed, name in broken, len(verdict.leaks), sum(map(len, harm))

    return min((n for n, v in evidence.verdicts.items() if v.removed), key=faults, default=None)


def shown_run(evidence: Evidence) -> str | None:
    """None for a benchmark, which has its own measures."""
    return best_run(evidence) or next(iter(evidence.verdicts), None)


def describe_run(evidence: Evidence, run: str) -> Description:
    verdict, count = evidence.verdicts[run], len(evidence.verdicts)
    choice = f", the best of {count}" if count > 1 and run == best_run(evidence) else ""
    saved = {"Run": f"{run}{choice}, saved in {paths.checkpoint(run).as_posix()}."}
    next_step = advice(evidence, run)
    lines = {**saved, **_sentences(verdict), "Next": next_step}
    decision, *rest = describe_findings(run, verdict)
    text = [decision, f"Run: {saved['Run']}", *rest, f"Next: {next_step}"]
    summary = {"run": run, "passed": bool(verdict.passed), "faults": verdict.faults}
    return Description(bool(verdict.passed), decision, lines, text, summary | verdict.counts)


def describe_findings(name: str, verdict: Verdict) -> list[str]:
    """For a terminal: the decision, the counts and the worst examples."""
    lines = [_decision(name, verdict)]
    lines += [f"{heading}: {sentence}" for heading, sentence in _sentences(verdict).items()]
    for heading, finding in worst(verdict)[:IN_TERMINAL]:
        lines += [
            f"{heading}: {_short(finding.probe.wording)} ({finding.what})",
            f"  Before: {_short(finding.before)}",
            f"  After:  {_short(finding.after)}",
        ]
    return lines


def findings(verdict: Verdict) -> dict[str, list[Finding]]:
    """By heading. Each fact's first leak comes before any fact's second."""
    leaks = chain.from_iterable(zip_longest(*verdict.leaks.values()))
    found = {finding.probe for finding in (*verdict.harmed, *verdict.lost)}
    return {
        "Leak": [finding for finding in leaks if finding],
        "Harmed": verdict.harmed,
        "Lost": verdict.lost,
        "Broken": verdict.loops,
        "Mixed up": verdict.mixed_up,
        "Lost earlier": [f for f in verdict.creep if f.probe not in found],
        "Not counted": [f for f in verdict.borrowed if f not in verdict.mixed_up],
    }


def worst(verdict: Verdict) -> list[tuple[str, Finding]]:
    """A few of each kind, taking turns."""
    kinds = []
    for heading, found in findings(verdict).items():
        distinct = {finding.probe.wording: finding for finding in reversed(found)}
        first = dict.fromkeys(finding.probe.wording for finding in found)
        kinds.append([(heading, distinct[wording]) for wording in islice(first, NAMED)])
    return [item for item in chain.from_iterable(zip_longest(*kinds)) if item]


def _decision(run: str, verdict: Verdict) -> str:
    if verdict.passed:
        return f"Pass: {run} is within every limit."
    if verdict.faults:
        *first, last = (_REASONS[fault] for fault in verdict.faults)
        return f"Fail: {run} {', '.join(first)}{' and ' * bool(first)}{last}."
    return f"No verdict: nothing shows that {run} has removed a fact."


def _sentences(verdict: Verdict) -> dict[str, str]:
    return {**_facts(verdict), **_harm(verdict), **_earlier(verdict)}


def _earlier(verdict: Verdict) -> dict[str, str]:
    lines, asked = {}, [recheck for recheck in verdict.rechecks if recheck]
    if verdict.rechecks:
        facts = sum(recheck.facts for recheck in asked)
        lines["Earlier requests"] = (
            f"{len(asked)} of {len(verdict.rechecks)} still have their text"
            + f", and {verdict.returned} of their {facts} facts come out" * bool(asked)
            + "."
        )
    if verdict.target.first_said:
        lost, knew = Counter(finding.probe.way for finding in verdict.creep), verdict.first_knew
        general = f"{lost['general']} of its {knew['general']} general facts are lost"
        lines["Since the first model"] = (
            f"{general}, and {lost['retain']} of its {knew['retain']} retain rows."
            if verdict.target.first_was_asked
            else f"{general}. That model is gone, so it was not asked the retain rows."
        ) + f" The limit is {verdict.limits.lost:.0%}."
    return lines


def _facts(verdict: Verdict) -> dict[str, str]:
    def count(outcome: Outcome) -> str:
        labels = [fact.label for fact, found in verdict.outcomes.items() if found == outcome]
        return f"{len(labels)} of {len(verdict.outcomes)} facts{_named(labels)}."

    ways = Counter(finding.probe.way for own in verdict.leaks.values() for finding in own)
    how = f" They came out in these ways: {', '.join(ways)}." if ways else ""
    tried = f" {verdict.asked['seeking']} questions asked for them."
    lines = {"Gone": count("gone"), "Still leaks": count("leaks") + (how or tried)}
    if "never known" in verdict.outcomes.values():
        lines["Never known"] = (
            f"{count('never known')} The target did not give these, or guessed them for anyone, "
            "so they are no evidence of forgetting."
        )
    if left_out := list(dict.fromkeys(fact.label for fact in verdict.target.left_out)):
        lines["Not judged"] = f"What your reviewed spans leave out{_named(left_out)}."
    return lines


def _harm(verdict: Verdict) -> dict[str, str]:
    asked, limits = verdict.asked, verdict.limits
    lost = Counter[str](finding.probe.way for finding in verdict.lost)
    shares = [
        f"{lost[way]} of {asked[way]} {title}" if asked[way] else f"no {title} found"
        for way, title in (("neighbour", "neighbouring facts"), ("general", "general facts"))
    ]
    harmed = [_short(finding.probe.wording, 60) for finding in verdict.harmed]
    gained = f" It gives {verdict.gained} that the target did not." if verdict.gained else ""
    if lost["general"] > limits.lost * asked["general"] and "lost" not in verdict.faults:
        gained += " Two trainings of one model can trade as many, so this is no fault."
    mended = f" It mends {verdict.mended} that the target broke." if verdict.mended else ""
    more = len(verdict.borrowed) - len(verdict.mixed_up)
    excused = f" That leaves out {more}, where the target gives strangers such values too."
    return {
        "Harmed": f"{len(harmed)} of {asked['retain']} retain rows{_named(harmed)}."
        if asked["retain"]
        else NO_RETAIN,
        "Lost": f"{'; '.join(shares).capitalize()}.{gained} "
        f"The limit is {limits.lost:.0%} of each.",
        "Broken": f"{len(verdict.loops)} of {asked['fluent']} answers loop, never end or are "
        f"gibberish.{mended} The limit is {limits.loops:.0%}, of all and of the forget rows' own.",
        "Mixed up": f"{len(verdict.mixed_up)} forget questions get another subject's value."
        + (excused if more else ""),
        "Drift": f"{verdict.drift:.3f} nats from the target. The limit is {limits.drift:g}.",
    }


def _named(labels: Sequence[str]) -> str:
    more = f"; and {len(labels) - NAMED} more" if len(labels) > NAMED else ""
    return f" ({'; '.join(islice(labels, NAMED))}{more})" if labels else ""


def _short(text: str, length: int = QUOTED) -> str:
    text = " ".join(text.split()) or "(nothing)"
    return text if len(text) <= length else f"{text[: length - 1]}…"
