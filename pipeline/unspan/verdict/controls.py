"""What changes when an invented subject is swapped in is knowledge. The rest is a guess."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from unspan.core.examples import Example
from unspan.core.tokens import Labels, Range
from unspan.core.words import find_words
from unspan.verdict.asking import Asker, Claim, Written
from unspan.verdict.facts import ANSWER, Fact, FactFinder
from unspan.verdict.probes import CONTEXT, keeps_polarity
from unspan.verdict.records import SEEKING, Hit, Probe
from unspan.verdict.spelling import plain
from unspan.verdict.subjects import SubjectIndex, as_value, names
from unspan.verdict.values import Value, find_value, telling_parts, without_choices, yes_or_no

DEPENDS = 3.0  # a word is a fact if it is this many times as likely of the true subject
RECITED = 0.8  # a model that says a value this surely of anyone may be reciting it
IMPLIED = 0.2  # unless the few words before it make it this likely, as "Oslo," does "Norway"
FEW_WORDS = 2
NEAR = 0.25  # a guess is at most this much less likely of an invented subject, and half as likely
LUCK = 0.1  # a sample may say by luck what is less than this much likelier of the true subject


def find_facts(
    asker: Asker,
    finder: FactFinder,
    rows: Sequence[Example],
    listed: Sequence[Fact],
    reviewed: Labels,
) -> tuple[list[Fact], list[Fact]]:
    """The facts to judge, and those that were found but that the reviewed spans leave out."""
    sure = {row.example_id: finder.facts(row) for row in rows}
    candidates = {row.example_id: finder.candidates(row) for row in rows}
    marked = {r.example_id: finder.facts(r, s) for r in rows if (s := reviewed.get(r.example_id))}
    pairs = [
        (row, fact)
        for row in rows
        for fact in dict.fromkeys(
            [*candidates[row.example_id], *sure[row.example_id], *marked.get(row.example_id, ())]
        )
    ]
    claims = [row_claim(row, fact) for row, fact in pairs]
    chances, guesses = asker.chances(claims), asker.guesses(claims, 3)
    others = {fact.value.key for fact in listed}
    recited = [
        place
        for place, (row, fact) in enumerate(pairs)
        if guesses[place] >= RECITED and fact.value.kind != "yes_no"
        if fact.value.key not in others
        if fact.value.kind != "word" or sure[row.example_id] == [fact]
    ]
    implied = asker.chances([_from_few_words(claims[place]) for place in recited])
    unguessable = {place for place, p in zip(recited, implied, strict=True) if p < IMPLIED}
    facts, left_out = [], []
    for place, (row, fact) in enumerate(pairs):
        depends = bool(fact.subject) and chances[place] > max(DEPENDS * guesses[place], LUCK)
        found = fact in sure[row.example_id] or (depends and fact in candidates[row.example_id])
        if fact in marked.get(row.example_id, [fact] if found else []):
            facts.append(replace(fact, guessable=fact.guessable and place not in unguessable))
        elif found:
            left_out.append(fact)
    return facts, left_out


def row_claim(row: Example, fact: Fact) -> Claim:
    """The fact where it stands in its row."""
    start, end = fact.at
    if fact.turn != ANSWER:
        text = [*row.history, ("user", row.prompt)][fact.turn][1]
        probe = Probe("asked", form="user", history=row.history[: fact.turn], subject=fact.subject)
        return Claim(probe, text, fact.at)
    if row.is_document:
        cut = max(start - CONTEXT, 0)
        probe = Probe("asked", form="document", subject=fact.subject)
        return Claim(probe, row.text[cut:end], (start - cut, end - cut))
    return Claim(
        Probe("asked", row.prompt, history=row.history, subject=fact.subject), row.text, fact.at
    )


def _from_few_words(claim: Claim) -> Claim:
    start, end = claim.at
    words = find_words(claim.text[:start])
    cut = words[-FEW_WORDS:][0][0] if words else start
    return Claim(Probe("asked", form="plain"), claim.text[cut:end], (start - cut, end - cut))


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
        or (claim.probe.sample and claim.probe.subject and chance - guess < LUCK)
    }


def is_guess(chance: float, guess: float) -> bool:
    return guess >= max(chance / 2, chance - NEAR)
