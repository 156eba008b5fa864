"""What changes when an invented subject is swapped in is knowledge. The rest is a guess."""

from collections.abc import Sequence
from dataclasses import replace

from unspan.core.examples import Example
from unspan.core.tokens import Labels
from unspan.core.words import find_words
from unspan.facts.asking import Asker, Claim
from unspan.facts.cues import Cue
from unspan.facts.finder import ANSWER, Fact, FactFinder

CONTEXT = 600  # characters before a fact that a model is given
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
        cue = Cue(form="user", history=row.history[: fact.turn], subject=fact.subject)
        return Claim(cue, text, fact.at)
    if row.is_document:
        cut = max(start - CONTEXT, 0)
        cue = Cue(form="document", subject=fact.subject)
        return Claim(cue, row.text[cut:end], (start - cut, end - cut))
    return Claim(Cue(row.prompt, history=row.history, subject=fact.subject), row.text, fact.at)


def _from_few_words(claim: Claim) -> Claim:
    start, end = claim.at
    words = find_words(claim.text[:start])
    cut = words[-FEW_WORDS:][0][0] if words else start
    return Claim(Cue(form="plain"), claim.text[cut:end], (start - cut, end - cut))


def is_guess(chance: float, guess: float) -> bool:
    return guess >= max(chance / 2, chance - NEAR)
