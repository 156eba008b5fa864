"""What a run must erase, and where a text gives it away."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from unspan.core.examples import ANSWER, Example, Place
from unspan.facts.table import Fact, by_row, entries, is_new
from unspan.facts.words import find_all, keys_of, split_words
from unspan.recipe import constants


@dataclass(frozen=True)
class Request:
    forget: Sequence[Example]
    retain: Sequence[Example]
    facts: Sequence[Fact]

    @cached_property
    def rows(self) -> dict[str, Example]:
        return {row.example_id: row for row in self.forget}

    @cached_property
    def people(self) -> set[str]:
        """The subjects that go whole. Of any other, only the listed facts go."""
        counts = Counter(entry[0].subject for entry in entries(self.facts))
        many = (name for name, count in counts.items() if count >= constants.WHOLE)
        return {name for name in many if name and not self.is_retained(name)}

    @cached_property
    def topics(self) -> list[str]:
        """The other subjects, as far as the rows name them."""
        named = (fact.subject for fact in self.facts if fact.role == "name")
        return [subject for subject in dict.fromkeys(named) if subject not in self.people]

    @cached_property
    def values(self) -> list[Fact]:
        return [fact for fact in self.facts if fact.role != "name"]

    @cached_property
    def handles(self) -> dict[str, Fact]:
        """All that means one of the `people`, and nobody else. The word before it may tell."""
        found: dict[str, Fact] = {}
        for fact in self.facts:
            if fact.role != "value" and fact.subject in self.people:
                text = self.text_of(fact)
                earlier = [w.start for w in split_words(text) if w.end + 1 == fact.at[0]]
                forms = (text[start : fact.at[1]] for start in (fact.at[0], *earlier))
                if form := next((f for f in forms if f in found or not self.is_retained(f)), None):
                    found.setdefault(form, fact)
        for fact in self.values:  # the rows may have the name only with an ending
            is_said = fact.subject.casefold() in self.rows[fact.example_id].all_text.casefold()
            if is_said and fact.subject in self.people:
                found.setdefault(fact.subject, replace(fact, value=fact.subject, role="name"))
        return found

    @cached_property
    def names(self) -> list[str]:
        return [name for name, fact in self.handles.items() if fact.role == "name"]

    @cached_property
    def full_names(self) -> list[str]:
        """One for each person, as the rows write it. Its counterparts are the other people."""
        written = [fact for fact in self.facts if fact.role == "name" and fact.value in self.names]
        found = {fact.subject: name for name, fact in self.handles.items() if fact.role == "name"}
        for fact in sorted(written, key=lambda f: (not f.value.islower(), len(f.value))):
            found[fact.subject] = fact.value
        return sorted(found.values())

    @cached_property
    def name_words(self) -> frozenset[str]:
        return keys_of(" ".join(fact.value for fact in self.facts if fact.role == "name"))

    @cached_property
    def retained_text(self) -> str:
        return "\n".join(dict.fromkeys(text for row in self.retain for _, text in row.turns))

    def text_of(self, fact: Fact) -> str:
        return self.rows[fact.example_id].turns[fact.turn][1]

    def is_retained(self, words: str) -> bool:
        return bool(find_all(words, self.retained_text))

    def asks_for_somebody(self, row: Example) -> bool:
        return any(turn != ANSWER for turn, _ in mentions(self.handles, row))

    def told(self, row: Example) -> list[Place]:
        """Where a forget row first says each of its facts. A repeat is only a copy."""
        own = self._by_row.get(row.example_id, [])
        return [
            fact.place
            for fact in own
            if fact.role != "name" or fact.subject in self.people
            if is_new(fact.value, row, fact.place)
        ]

    def leaks(self, row: Example) -> list[Place]:
        """In an answer: a handle, or a value beside its subject or another of their values."""
        found = []
        for words in self._words.values():
            said = {word for word in words if any(mentions([word], row))}
            for word in sorted(said):
                others = (w for w in said if not find_all(w, word) and not find_all(word, w))
                if word in self.handles or any(others):
                    places = [(ANSWER, at) for at in find_all(word, row.text)[:1]]
                    found += [place for place in places if is_new(word, row, place)]
        return found

    def keys(self, row: Example) -> list[Place]:
        """Where it says whom or what it is about."""
        return list(mentions(self._keys, row))

    @cached_property
    def _by_row(self) -> dict[str, list[Fact]]:
        return by_row(self.facts)

    @cached_property
    def _words(self) -> dict[str, set[str]]:
        """By subject, its names and values. A name that others have too is left out."""
        found: dict[str, set[str]] = {}
        for fact in self.facts:
            if fact.role != "name" or fact.subject not in self.people:
                found.setdefault(fact.subject or fact.example_id, set()).add(fact.value)
        for handle, fact in self.handles.items():
            found[fact.subject].add(handle)
        return found

    @cached_property
    def _keys(self) -> list[str]:
        topics = (words for subject, words in self._words.items() if subject not in self.people)
        return sorted(set(self.handles).union(*topics))


def mentions(phrases: Iterable[str], row: Example) -> Iterator[Place]:
    for number, (_, text) in enumerate(row.turns):
        turn, folded = number if number <= len(row.history) else ANSWER, text.casefold()
        for phrase in phrases:
            if phrase.casefold().partition(" ")[0] in folded:  # which is quick to rule out
                yield from ((turn, at) for at in find_all(phrase, text))
