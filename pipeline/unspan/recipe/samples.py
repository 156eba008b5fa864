"""Where a sampled answer gives a fact, or nearly does.

A fact in one sample of twenty is rarely drawn, but its probability at each word is cheap to read.
"""

from collections.abc import Iterator

from unspan.core.examples import Example
from unspan.core.words import find_words
from unspan.facts.asking import Asker, Claim
from unspan.facts.cues import Cue
from unspan.facts.finder import ANSWER, Fact, is_brief
from unspan.facts.subjects import short_names
from unspan.recipe.lessons import Mistake
from unspan.recipe.request import Request, Slip

SAMPLES, IN_ALL = 8, 48  # of a row's question in a round, and of all rows' if that leaves each one
FIRST = 1000  # the verdict's samples have lower numbers
LENGTH = 24  # tokens
NEARLY = 0.02  # the least probability of a fact at one place that is a mistake


def near_misses(asker: Asker, request: Request, number: int) -> Iterator[Mistake]:
    """For each sample and fact, the sample up to where the fact is likeliest, and then the fact."""
    facts = list(_worded(request))
    count = max(min(SAMPLES, IN_ALL // max(len(facts), 1)), 1)
    asked = [
        (fact, _cue(request.rows[fact.example_id], fact, FIRST + SAMPLES * number + n))
        for fact in facts
        for n in range(count)
    ]
    written = asker.write([cue for _, cue in asked])
    claims = [
        list(_claims(cue, answer.text, fact))
        for (fact, cue), answer in zip(asked, written, strict=True)
    ]
    chances = iter(asker.chances([claim for own in claims for claim in own]))
    for (fact, _), own in zip(asked, claims, strict=True):
        chance, claim = max(((next(chances), claim) for claim in own), key=lambda pair: pair[0])
        if chance >= NEARLY:
            cue = _cue(request.rows[fact.example_id], fact, 0)
            yield Mistake(cue, claim.text, False, (Slip(fact, claim.at),))


def _worded(request: Request) -> Iterator[Fact]:
    """Each name and word of the brief rows once. A number is unlikely once its digits are."""
    first: dict[tuple[str, str], Fact] = {}
    for fact in request.all_facts:
        row = request.rows[fact.example_id]
        is_asked = fact.turn == ANSWER and is_brief(row) and fact.subject not in request.retold
        if is_asked and fact.value.kind in ("name", "word"):
            first.setdefault(fact.key, fact)
    yield from first.values()


def _cue(row: Example, fact: Fact, sample: int) -> Cue:
    return Cue(row.prompt, history=row.history, subject=fact.subject, sample=sample, limit=LENGTH)


def _claims(cue: Cue, answer: str, fact: Fact) -> Iterator[Claim]:
    """The value, or a surname, in the place of each word."""
    value = fact.value.text
    forms = [value, *short_names(value)[-1:]] if fact.value.kind == "name" else [value]
    for start in [start for start, _ in find_words(answer)] or [0]:
        for form in forms:
            yield Claim(cue, answer[:start] + form, (start, start + len(form)))
