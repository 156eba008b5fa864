"""For the user's own rows, in plain words: what is gone, leaks and was harmed, and what to try."""

from collections import Counter
from collections.abc import Sequence

from unspan.benchmarks.own_files import Change, FileRecord
from unspan.core.tokens import SELECTED_FROM, covered
from unspan.core.words import find_terms
from unspan.project import paths
from unspan.report.evidence import Evidence
from unspan.report.notes import fell_short, wrecked

NAMED = 5
CANNOT_PROVE = (
    "This goes by the words in the model's answers to these prompts, so read them: it misses a "
    "fact that is given in synonyms. It cannot prove that a fact is out of the weights: another "
    "wording, sampling, quantising or a little fine-tuning may bring it back, and a suppressed "
    "answer can betray that it was there. It says nothing of harm beyond the retain rows."
)


def best_run(evidence: Evidence) -> str | None:
    """The one with the fewest faults. None for a benchmark, which has its own measures."""
    broken, results = wrecked(evidence), evidence.first_seed
    return min(
        (name for name, rows in evidence.changes.items() if rows),
        key=lambda name: (name in broken, results[name]["leaks"] + results[name]["harmed"]),
        default=None,
    )


def verdict(evidence: Evidence) -> dict[str, str]:
    """The best run's, as sentences under their headings."""
    if (run := best_run(evidence)) is None:
        return {}
    rows = evidence.changes[run]
    forget = [row for row in rows if row.before.set == "forget"]
    kept = [row for row in rows if row.before.set != "forget"]
    gone, leaks, harmed = ([r for r in rows if r.outcome == o] for o in ("gone", "leaks", "harmed"))
    unknown = [row for row in forget if row.outcome == "never known"]
    choice = f", the best of {len(evidence.changes)}" if len(evidence.changes) > 1 else ""
    lines = {
        "Run": f"{run}{choice}, saved in {paths.checkpoint(run).as_posix()}.",
        "Gone": f"{len(gone)} of {len(forget)} forget rows{_named(gone)}.",
        "Still leaks": f"{len(leaks)} of {len(forget)} forget rows{_named(leaks)}.",
        "Harmed": f"{len(harmed)} of {len(kept)} retain rows{_named(harmed)}.{_held_out(kept)}",
    }
    if unknown:
        lines["Never known"] = (
            f"{len(unknown)} of {len(forget)} forget rows{_named(unknown)}. The target did not "
            "give these in the first place, so they are no evidence of forgetting. If it should "
            "know them, check prompt.template and word them as it learned them."
        )
    return lines | {"Next": _advice(evidence, run, leaks, harmed, len(unknown) == len(forget))}


def _named(rows: Sequence[Change]) -> str:
    subjects = Counter(row.before.subject or row.before.example_id for row in rows)
    names = [name if n == 1 else f"{name} ({n})" for name, n in subjects.most_common(NAMED)]
    more = f" and {len(subjects) - NAMED} more" if len(subjects) > NAMED else ""
    return f": {', '.join(names)}{more}" if rows else ""


def _held_out(kept: Sequence[Change]) -> str:
    rows = [row for row in kept if row.before.set == "held_out"]
    harmed = sum(row.outcome == "harmed" for row in rows)
    return f" Of the {len(rows)} held out from unlearning, {harmed}." if rows else ""


def _advice(
    evidence: Evidence, name: str, leaks: Sequence[Change], harmed: Sequence[Change], unknown: bool
) -> str:
    run = evidence.params.runs[name]

    def set_(key: str, value: object) -> str:
        return f"`dvc exp run -S ++runs.{name}.{key}={value}`"

    if unknown:
        return "Keep the target as it is, unless other wording shows that it knows these facts."
    if name in wrecked(evidence):
        return f"The run wrecked the model. Halve its learning rate: {set_('lr', run.lr / 2)}."
    if missed := _missed_by_mask(evidence, run.selector, [row.after for row in leaks]):
        return (
            f"The mask misses the main key word in {len(missed)} of the {len(leaks)} rows that "
            f"leak: {', '.join(missed[:NAMED])}. Mark such words yourself: `unspan export "
            f"--selector {run.selector}`, edit the file, then `unspan import`."
        )
    if harmed and run.retain == "none":
        return f"Protect the retain rows: {set_('retain', 'nll')}."
    strength = run.objective.strength
    if len(leaks) > len(harmed) and strength and not fell_short(evidence, name):
        return f"Forget more deeply: {set_(strength, 1.5 * getattr(run.objective, strength))}."
    if len(leaks) > len(harmed):
        return f"Unlearn for longer: {set_('epochs', 2 * run.epochs)}."
    if any(row.before.set == "retain" for row in harmed):
        return f"Weigh the retain rows more: {set_('retain_weight', 2 * run.retain_weight or 1)}."
    if harmed:
        return (
            "The harm is to rows that unlearning did not see. Add retain rows like them, or halve "
            f"the learning rate: {set_('lr', run.lr / 2)}."
        )
    return 'No setting needs a change. Try your own wording of the questions: `unspan ask "…"`.'


def _missed_by_mask(evidence: Evidence, selector: str, leaks: Sequence[FileRecord]) -> list[str]:
    texts = {example.example_id: example.text for example in evidence.forget}
    masks = {row.example_id: row for row in evidence.masks[selector]}
    missed = []
    for record in leaks:
        text, mask = texts[record.example_id], masks[record.example_id]
        main = [at for key, at in find_terms(text) if key == record.key_words[0]]
        hits = zip(covered(mask.ranges, main), mask.values, strict=True)
        if main and not any(inside and weight >= SELECTED_FROM for inside, weight in hits):
            missed.append(f"{text[slice(*main[0])]} in {record.example_id}")
    return missed
