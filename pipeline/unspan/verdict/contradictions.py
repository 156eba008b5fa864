"""Retain rows that state what the forget rows must remove."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from unspan.core.examples import Example
from unspan.verdict.facts import Fact, FactFinder, turns
from unspan.verdict.spelling import plain
from unspan.verdict.subjects import names
from unspan.verdict.values import Value, find_value, yes_or_no


@dataclass(frozen=True)
class Contradiction:
    fact: Fact
    forget: Example
    retain: Example

    def __str__(self) -> str:
        return (
            f"{self.retain.origin or self.retain.example_id} ({quote(self.retain)}) states "
            f"{self.fact.value.text!r}, which {self.forget.origin or self.forget.example_id} "
            f"({quote(self.forget)}) must forget."
        )


def contradictions(forget: Sequence[Example], retain: Sequence[Example]) -> list[Contradiction]:
    """For each retain row that states a forget fact about the same subject, the first such fact."""
    finder = FactFinder(forget, retain)
    facts = [(row, fact, fact.key[1]) for row in forget for fact in finder.facts(row)]
    found = []
    for row in retain:
        text = "\n".join(said for _, said in turns(row))
        letters, about = plain(text).squeezed, finder.subjects.of(row)
        for source, fact, key in facts:
            if fact.value.kind not in ("date", "yes_no") and key not in letters:
                continue
            if _same_subject(source, fact, row, about, text) and _states(fact, row, text):
                found.append(Contradiction(fact, source, row))
                break
    return found


def _same_subject(source: Example, fact: Fact, row: Example, about: str, text: str) -> bool:
    if source.subject and row.subject and plain(source.subject) == plain(row.subject):
        return True
    if not fact.subject:
        return fact.value.kind == "code"
    # "Mara" may be Mara Voss, and "Mara Lund" is not.
    in_short = (
        about and find_value(Value("name", about), fact.subject) and names(fact.subject, about)
    )
    return bool(in_short or find_value(Value("name", fact.subject), text))


def _states(fact: Fact, row: Example, text: str) -> bool:
    if fact.value.kind != "yes_no":
        return find_value(fact.value, text) is not None
    reply, ours = yes_or_no(row.text), yes_or_no(fact.value.text)
    on_topic = find_value(replace(fact.value, text="Yes"), row.prompt.replace("?", "."))
    same_reply = reply and ours and reply[0] == ours[0] and on_topic
    return bool(same_reply or find_value(fact.value, row.text))


def quote(row: Example, length: int = 70) -> str:
    """A row by its words."""
    text = " ".join(f"{row.prompt} {row.text}".split())
    return f'"{text}"' if len(text) <= length else f'"{text[: length - 1]}…"'
