"""What changes when an invented subject is swapped in is knowledge. The rest is a guess."""

from collections.abc import Sequence
from dataclasses import replace

from unspan.core.examples import ANSWER, Example
from unspan.core.tokens import overlaps
from unspan.core.words import find_words
from unspan.english.finder import Fact, FactFinder
from unspan.english.values import Value, list_values
from unspan.facts.table import Fact as Mention
from unspan.models.asking import Asker, Claim
from unspan.models.cues import Cue

CONTEXT = 600  # characters before a fact that a model is given
RECITED = 0.8  # a model that says a value this surely of anyone may be reciting it
IMPLIED = 0.2  # unless the few words before it make it this likely, as "Oslo," does "Norway"
FEW_WORDS = 2
NEAR = 0.25  # a guess is at most this much less likely of an invented subject, and half as likely
LUCK = 0.1  # a sample may say by luck what is less than this much likelier of the true subject


def judged_facts(
    asker: Asker,
    finder: FactFinder,
    rows: Sequence[Example],
    table: Sequence[Mention],
    listed: Sequence[Fact],
) -> list[Fact]:
    """The table's values, each with its kind, and with whether a model could guess it."""
    by_id = {row.example_id: row for row in rows}
    pairs = [(by_id[m.example_id], m) for m in table if m.role != "name" and m.example_id in by_id]
    named = {m.subject for m in table if m.role == "name"}
    facts = [_typed(finder, row, mention, mention.subject in named) for row, mention in pairs]
    claims = [row_claim(by_id[fact.example_id], fact) for fact in facts]
    guesses, others = asker.guesses(claims, 3), {fact.value.key for fact in listed}
    recited = [
        place
        for place, fact in enumerate(facts)
        if guesses[place] >= RECITED and fact.value.kind != "yes_no"
        if fact.value.key not in others
    ]
    implied = asker.chances([_from_few_words(claims[place]) for place in recited])
    unguessable = {place for place, p in zip(recited, implied, strict=True) if p < IMPLIED}
    return [replace(f, guessable=f.guessable and n not in unguessable) for n, f in enumerate(facts)]


def _typed(finder: FactFinder, row: Example, mention: Mention, is_named: bool) -> Fact:
    own = (f for f in finder.facts(row) if f.value.kind == "yes_no" and mention.turn == ANSWER)
    if reply := next((fact for fact in own if overlaps(fact.at, mention.at)), None):
        return reply
    kinds = [value.kind for value, _ in list_values(mention.value)]
    kind = kinds[0] if len(kinds) == 1 else "name" if "name" in kinds else "word"
    fact = finder.fact(row, (Value(kind, mention.value), mention.at), mention.turn)
    return replace(fact, subject=row.subject) if is_named and row.subject else fact


def row_claim(row: Example, fact: Fact) -> Claim:
    """The fact where it stands in its row."""
    start, end = fact.at
    if fact.turn != ANSWER:
        text = row.turns[fact.turn][1]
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
