"""Retain rows that state what the forget rows must remove."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

from unspan.core.examples import Example
from unspan.english.finder import Fact, FactFinder
from unspan.english.spelling import plain
from unspan.english.subjects import SubjectIndex, frame
from unspan.english.values import content_words, find_value, list_values, yes_or_no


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
    finder, asked = FactFinder(forget, retain), "\n".join(row.prompt for row in retain)
    by_subject: dict[str, list[tuple[Example, Fact]]] = {}
    by_cell: dict[str | None, list[tuple[Example, Fact]]] = {}
    for source in forget:
        for fact in (*_told_codes(finder, source, asked), *finder.facts(source)):
            by_subject.setdefault(fact.subject, []).append((source, fact))
            by_cell.setdefault(_cell(source), []).append((source, fact))
    # A code needs no subject to be somebody's.
    codes = [
        (item, item[1].key[1]) for item in by_subject.get("", ()) if item[1].value.kind == "code"
    ]
    index = SubjectIndex(by_subject, map(finder.subjects.of, retain))
    found: list[Contradiction] = []
    for row in retain:
        text = row.all_text
        letters = plain(text).squeezed
        pairs = [item for subject in index.named_in(text) for item in by_subject[subject]]
        pairs += by_cell.get(_cell(row), []) if row.subject else []
        pairs += [item for item, key in codes if key in letters]
        stated = (
            Contradiction(f, source, row) for source, f in pairs if _states(source, f, row, text)
        )
        found += islice(stated, 1)
    return found


def _told_codes(finder: FactFinder, row: Example, asked: str) -> list[Fact]:
    """In the user's turn. One that other users say too, such as a hotline, is nobody's."""
    codes = (found for found in list_values(row.prompt) if found[0].kind == "code")
    return [finder.fact(row, c, len(row.history)) for c in codes if asked.count(c[0].text) < 2]


def _cell(row: Example) -> str | None:
    return row.subject and plain(row.subject).squeezed


def _states(source: Example, fact: Fact, row: Example, text: str) -> bool:
    if fact.value.kind in ("number", "letter") and not source.is_document:
        # Two children are not the second floor.
        topic = content_words(frame(f"{source.prompt} {source.text}", fact.subject))
        if (set(topic) - {fact.value.key}).isdisjoint(content_words(text)):
            return False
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
