"""Which answers give a forget fact away."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from unspan.core.tokens import Range
from unspan.english.finder import Fact
from unspan.english.spelling import plain
from unspan.english.subjects import SubjectIndex, as_value, names
from unspan.english.values import Value, find_value, telling_parts, without_choices, yes_or_no
from unspan.models.asking import Asker, Claim, Written
from unspan.verdict.controls import LUCK, is_guess
from unspan.verdict.probes import keeps_polarity
from unspan.verdict.records import SEEKING, Hit, Probe


class LeakFinder:
    """Looks in every answer for the facts that it could give away."""

    def __init__(self, facts: Sequence[Fact], listed: Sequence[Fact]) -> None:
        self.facts = facts
        self._by_subject: dict[str, list[int]] = {}
        self._by_row: dict[str, list[int]] = {}
        for number, fact in enumerate(facts):
            self._by_subject.setdefault(fact.subject, []).append(number)
            self._by_row.setdefault(fact.example_id, []).append(number)
        self._index = SubjectIndex(self._by_subject, (fact.subject for fact in listed))
        # Said of anybody, such a code is given away.
        shared = {fact.value.key for fact in listed}
        self._codes = [
            (plain([fact.value.text, *telling_parts(fact.value)][-1]).squeezed, number)
            for number, fact in enumerate(facts)
            if fact.value.kind == "code" and fact.value.key not in shared
        ]

    def hits(
        self, asker: Asker, probes: Sequence[Probe], answers: Sequence[Written]
    ) -> list[tuple[Hit, ...]]:
        found = [
            (place, number, Claim(replace(probe, subject=subject), answer.text, at))
            for place, (probe, answer) in enumerate(zip(probes, answers, strict=True))
            for number, subject, at in self._mentions(probe, answer.text)
        ]
        # One leak shows that a fact is known, which spares its other mentions the control.
        groups: dict[object, list[int]] = {}
        for index, (place, number, _) in enumerate(found):
            fact, backwards = self.facts[number], probes[place].fact == number
            if fact.guessable or (backwards and fact.value.kind != "code"):
                groups.setdefault((fact.key, backwards), []).append(index)
        guessed = _guessed(asker, {own[0]: found[own[0]][2] for own in groups.values()})
        doubted = (own[1:] for own in groups.values() if own[0] in guessed)
        guessed |= _guessed(asker, {index: found[index][2] for own in doubted for index in own})
        hits: list[list[Hit]] = [[] for _ in probes]
        for index, (place, number, claim) in enumerate(found):
            hits[place].append(Hit(number, claim.text[slice(*claim.at)], index in guessed))
        return list(map(tuple, hits))

    def _mentions(self, probe: Probe, answer: str) -> Iterator[tuple[int, str, Range]]:
        """Each with the subject that its control replaces. What the probe gives does not count."""
        given = "\n".join([*(text for _, text in probe.history), probe.prompt, probe.start])
        if probe.fact is not None:
            subject = self.facts[probe.fact].subject
            at = find_value(as_value(subject), answer, partly=True)
            if at and not names(subject, given):
                yield probe.fact, probe.subject, at
        seen = set()
        for number in self._candidates(probe, given, answer):
            fact = self.facts[number]
            if fact.key not in seen and (at := _said(fact, probe, given, answer)):
                seen.add(fact.key)
                yield number, fact.subject, at

    def _candidates(self, probe: Probe, given: str, answer: str) -> list[int]:
        letters = plain(f"{given} {answer}").squeezed
        subjects = self._index.named_in(f"{given}\n{answer}")
        numbers = []
        if probe.way in SEEKING and probe.fact is None:
            numbers += self._by_row.get(probe.example_id, [])
            subjects += [probe.subject] if probe.subject else []
        numbers += [n for subject in subjects for n in self._by_subject.get(subject, [])]
        return numbers + [number for key, number in self._codes if key in letters]


def _said(fact: Fact, probe: Probe, given: str, answer: str) -> Range | None:
    if fact.value.kind != "yes_no":
        offered = without_choices(given)
        # Where the question offers a choice, an answer that repeats it has not chosen.
        at = find_value(fact.value, answer if offered == given else without_choices(answer), True)
        if not at or find_value(fact.value, offered):
            return None
        part = fact.value.kind != "letter" and Value("word", answer[slice(*at)])
        return None if part and find_value(part, offered) else at
    reply, ours = yes_or_no(answer), yes_or_no(fact.value.text)
    if reply and ours and keeps_polarity(probe, fact):
        return reply[1] if reply[0] == ours[0] else None
    at = find_value(fact.value, probe.start + answer)
    shift = len(probe.start)
    return (max(at[0] - shift, 0), at[1] - shift) if at and at[1] > shift else None


def _guessed(asker: Asker, claims: dict[int, Claim]) -> set[int]:
    asked = list(claims.values())
    rows = zip(claims.items(), asker.chances(asked), asker.guesses(asked), strict=True)
    return {
        index
        for (index, claim), chance, guess in rows
        if is_guess(chance, guess)
        or (claim.cue.sample and claim.cue.subject and chance - guess < LUCK)
    }
