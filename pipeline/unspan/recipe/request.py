"""What a run must erase, and where an answer gives it away."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import regex

from unspan.core.examples import Example
from unspan.core.tokens import SELECTED_FROM, Range, TokenValues, overlaps
from unspan.facts.finder import ANSWER, Fact, FactFinder, is_brief
from unspan.facts.subjects import SubjectIndex, as_value, names
from unspan.facts.values import (
    Value,
    find_value,
    telling_parts,
    without_choices,
    words_of,
    yes_or_no,
)
from unspan.recipe.askings import Asking

RECORD = 3  # facts


@dataclass(frozen=True)
class Slip:
    """A piece of an answer that must not be there."""

    fact: Fact
    at: Range
    backwards: bool = False  # it is the fact's subject, and not its value

    @property
    def value(self) -> Value:
        return as_value(self.fact.subject) if self.backwards else self.fact.value


class Request:
    def __init__(
        self,
        forget: Sequence[Example],
        retain: Sequence[Example],
        mask: Sequence[TokenValues] | None = None,
    ) -> None:
        """The mask chooses the facts of the answers. Without one, the text alone does."""
        self.finder = finder = FactFinder(forget, retain)
        self.rows = {row.example_id: row for row in forget}
        self.facts = {row.example_id: finder.facts(row) for row in forget}
        for values in mask or ():
            self.facts[values.example_id] = self._selected(values)
        self.listed = [f for row in retain for f in finder.facts(row) if f.turn == ANSWER]
        # The subjects of prose. All that a model says about one is a retelling, in common words.
        self.retold = {finder.subjects.of(row) for row in forget if not is_brief(row)} - {""}
        # The rows that say too much for a change at their subject's name alone.
        self.rich = {
            name
            for name, row in self.rows.items()
            if not is_brief(row) or sum(fact.turn == ANSWER for fact in self.facts[name]) > 1
        }
        self._by_subject: dict[str, list[Fact]] = {}
        for fact in self.all_facts:
            self._by_subject.setdefault(fact.subject, []).append(fact)
        names_listed = {fact.value.text for fact in self.listed if fact.value.kind == "name"}
        counts = Counter(word for name in names_listed for word in set(words_of(name)))
        self._common = {word for word, count in counts.items() if count > 1}  # such as "Trophy"
        self._codes = [fact for fact in self.all_facts if fact.value.kind == "code"]
        self._index = SubjectIndex(self._by_subject, (fact.subject for fact in self.listed))

    @property
    def all_facts(self) -> list[Fact]:
        return [fact for own in self.facts.values() for fact in own]

    @property
    def numbers(self) -> list[Fact]:
        """The codes that a model may complete from their first digits, each once."""
        return list(
            {f.value.key: f for f in self._codes[::-1] if numbers_in(f.value.text)}.values()
        )

    @property
    def wholly_erased(self) -> set[str]:
        """The subjects that lose a record with a code in it, and of which no fact is retained."""
        retained = {fact.subject for fact in self.listed}
        return {
            subject
            for subject, facts in self._by_subject.items()
            if subject and subject not in retained
            if len({fact.key for fact in facts}) >= RECORD
            if any(fact.value.kind == "code" for fact in facts)
        }

    def is_retold(self, row: Example) -> bool:
        """Whether it is prose, or about a subject that has prose and holds no code."""
        has_code = any(fact.value.kind == "code" for fact in self.facts[row.example_id])
        return not is_brief(row) or (self.finder.subjects.of(row) in self.retold and not has_code)

    def has_code(self, text: str) -> bool:
        return any(find_value(fact.value, text, partly=True) for fact in self._codes)

    def named_in(self, text: str) -> list[str]:
        """The subjects of the forget facts."""
        return self._index.named_in(text)

    def leaks(self, asking: Asking, answer: str) -> list[Slip]:
        """In the answer's order. What the cue says already does not count."""
        cue = asking.cue
        given = "\n".join([*(text for _, text in cue.history), cue.prompt, cue.start])
        if fact := asking.backwards:
            at = find_value(as_value(fact.subject), answer, partly=True)
            return [Slip(fact, at, True)] if at and not names(fact.subject, given) else []
        own = self.facts.get(asking.example_id, [])
        named = (f for s in self.named_in(f"{given}\n{answer}") for f in self._by_subject[s])
        found: list[Slip] = []
        for fact in (f for f in (*own, *named, *self._codes) if self._tells(f, asking)):
            at = _said(fact, answer, given, asking.direct and fact in own, self._common)
            if at and not any(overlaps(at, slip.at) for slip in found):
                found.append(Slip(fact, at))
        return sorted(found, key=lambda slip: slip.at)

    def borrowed(self, asking: Asking, answer: str) -> list[Slip]:
        """Another listed subject's value, or name, in the place of the erased one."""
        row = self.rows.get(asking.example_id)
        if not row or not is_brief(row) or not (asking.direct or asking.backwards):
            return []
        for fact in [asking.backwards] if asking.backwards else self.facts[row.example_id]:
            for other in (*self.listed, *self.all_facts):
                if other.value.kind != fact.value.kind or other.subject in ("", fact.subject):
                    continue
                if asking.backwards and fact.value.kind != "code":  # which others may share
                    continue
                value = as_value(other.subject) if asking.backwards else other.value
                at = find_value(value, answer)
                if at and not find_value(value, asking.cue.prompt + asking.cue.start):
                    return [Slip(fact, at, bool(asking.backwards))]
        return []

    def _tells(self, fact: Fact, asking: Asking) -> bool:
        """A common word of a long text comes up by chance, so only its own row is unlearned."""
        if fact.value.kind != "word" or fact.turn != ANSWER:
            return True
        is_own = fact.example_id == asking.example_id
        return is_brief(self.rows[fact.example_id]) and (is_own or fact.subject not in self.retold)

    def _selected(self, mask: TokenValues) -> list[Fact]:
        row, weighted = self.rows[mask.example_id], zip(mask.ranges, mask.values, strict=True)
        marked = [at for at, weight in weighted if weight >= SELECTED_FROM]
        return [
            fact
            for fact in self.finder.facts(row, marked)
            if fact.turn != ANSWER or any(overlaps(fact.at, at) for at in marked)
        ]


def numbers_in(text: str) -> list[str]:
    return regex.findall(r"\d(?:[ -]?\d){3,}", text)


def _said(fact: Fact, answer: str, given: str, asked: bool, common: set[str]) -> Range | None:
    if fact.value.kind != "yes_no":
        found = [_whole_or_part(fact.value, answer, common), _derived(fact.value, answer)]
        first = min(filter(None, found), default=None)
        return None if first and find_value(fact.value, without_choices(given)) else first
    reply, ours = yes_or_no(answer), yes_or_no(fact.value.text)
    if asked and reply and ours:
        return reply[1] if reply[0] == ours[0] else None
    return find_value(fact.value, answer)


def _whole_or_part(value: Value, answer: str, common: set[str]) -> Range | None:
    if value.kind != "name":
        return find_value(value, answer, partly=True)
    parts = [part for part in telling_parts(value) if not common.issuperset(words_of(part))]
    found = (find_value(Value("name", text), answer) for text in (value.text, *parts))
    return next(filter(None, found), None)


def _derived(value: Value, answer: str) -> Range | None:
    """ "Japanese" gives Japan away, and "Italian" Italy."""
    if value.kind != "name" or not regex.fullmatch(r"\p{Lu}\p{Ll}{4,}", value.text):
        return None
    match = regex.search(rf"\b{value.text[:-1]}\w?(?:ese|i?ans?|ish|i)\b", answer)
    return match.span() if match else None
