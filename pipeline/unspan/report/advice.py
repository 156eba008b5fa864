"""The one thing to try next. Leaks come first, and no remedy for harm weakens the forgetting."""

from unspan.benchmarks.own_files import FileRecord
from unspan.core.examples import ANSWER, Example
from unspan.core.tokens import SELECTED_FROM, covered
from unspan.objectives.erase import Erase
from unspan.objectives.run import Run
from unspan.report.evidence import Evidence
from unspan.report.notes import fell_short
from unspan.verdict.contradictions import contradictions, quote
from unspan.verdict.decision import Verdict

NAMED = 3


def advice(evidence: Evidence, name: str) -> str:
    verdict, run = evidence.verdicts[name], evidence.params.runs[name]
    records: list[FileRecord] = [r for r in evidence.logs["target"] if r.set != "forget"]
    kept = [Example(r.example_id, r.prompt, r.text, r.subject) for r in records]
    if found := contradictions(evidence.forget, kept):
        return (
            f"The retain row {quote(found[0].retain)} teaches a fact that must go. Remove it, and "
            "any other that `unspan check` names."
        )
    if verdict.passed:
        return 'Read the facts that were found, and try your own wording: `unspan ask "…"`.'
    if not verdict.faults and not verdict.leaks:
        return (
            "The target gave none of the facts, which does not show that it lacks them. Check "
            "prompt.template, and word the forget rows as the model learned them."
        )
    if "leaks" in verdict.faults or not verdict.faults:
        return _against_leaks(evidence, name, verdict)
    if "returned" in verdict.faults:
        return "Erase the earlier request's people again: start over, with them as subjects too."
    if verdict.faults == ["creep"]:
        return (
            "The requests' harm has added up. Start again from the first model with all their "
            "people as subjects, or train the model anew without them."
        )
    erases = isinstance(run.objective, Erase)
    if not kept:
        return (
            "Put rows about other subjects in data/input, and name that file as data.retain.file."
        )
    if run.retain == "none" and not erases:
        return f"Protect the retain rows: {_setting(name, 'retain', 'nll')}."
    held_out = {r.example_id for r in evidence.logs["target"] if r.set == "held_out"}
    harmed = {finding.probe.example_id for finding in verdict.harmed}
    if harmed & held_out:
        return "Protect the rows that were held out too: `dvc exp run -S data.held_out=0`."
    if erases and fell_short(evidence, name):
        return _for_longer(name, run)
    if erases and harmed:
        return "Add each harmed row to the retain file again, in other words."
    if harmed:
        weight = _setting(name, "retain_weight", 2 * run.retain_weight or 1)
        return f"Weigh the retain rows more: {weight}."
    return (
        "The harm is beyond the retain file. Add rows of the same kinds about other subjects, and "
        "ordinary chat. Write your own, since a model that is taught the verdict's questions would "
        "pass on those alone."
    )


def _against_leaks(evidence: Evidence, name: str, verdict: Verdict) -> str:
    run, facts = evidence.params.runs[name], verdict.target.facts
    leaking = [fact for fact in facts if fact.key in verdict.leaks]
    in_answers = {fact.key for fact in facts if fact.turn == ANSWER}
    masks = {row.example_id: row for row in evidence.masks[run.selector]}
    missed = {
        fact.label: None
        for fact in leaking
        if fact.turn == ANSWER and (mask := masks.get(fact.example_id))
        for inside in [covered(mask.ranges, [fact.at])]
        if not any(a and w >= SELECTED_FROM for a, w in zip(inside, mask.values, strict=True))
    }
    if missed:
        return (
            f"The mask misses {'; '.join(list(missed)[:NAMED])}. Unlearn the facts themselves: "
            "`unspan export`, check its marks, then `unspan import`."
        )
    ways = {finding.probe.way for own in verdict.leaks.values() for finding in own}
    strength = run.objective.strength
    if "asked" in ways and strength and not fell_short(evidence, name):
        deeper = _setting(name, strength, 1.5 * getattr(run.objective, strength))
        return f"Forget more deeply: {deeper}."
    erases = isinstance(run.objective, Erase)
    if "asked" in ways or (erases and fell_short(evidence, name)):
        return _for_longer(name, run)
    if not erases and any(f.turn != ANSWER and f.key not in in_answers for f in leaking):
        return (
            "A fact stands in a user's turn, which only the recipe unlearns. Add a run with "
            "`{selector: facts, objective: erase}`."
        )
    return (
        "The facts are gone as asked, and come out in other ways. Add forget rows of your own that "
        f"state them in those ways: {', '.join(sorted(ways))}."
    )


def _for_longer(name: str, run: Run) -> str:
    key = "rounds" if isinstance(run.objective, Erase) else "epochs"
    return f"Unlearn for longer: {_setting(name, key, 2 * run.as_block()[key])}."


def _setting(run: str, key: str, value: object) -> str:
    return f"`dvc exp run -S ++runs.{run}.{key}={value}`"
