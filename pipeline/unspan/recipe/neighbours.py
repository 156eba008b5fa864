"""Text that the target writes about what no file lists, so that a run can keep it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle, islice

import regex

from unspan.core.examples import Example
from unspan.core.seeds import generator
from unspan.core.tokens import Tokens
from unspan.facts.asking import Asker
from unspan.facts.cues import Cue
from unspan.facts.english import FILLER
from unspan.facts.finder import ANSWER, Fact, is_brief, system_turn
from unspan.facts.subjects import (
    BLANK,
    is_proper,
    names,
    proper_names,
    series_of,
    short_names,
    swap,
)
from unspan.models.forward import likeliest, per_token
from unspan.recipe.askings import backwards, before_code, led_in
from unspan.recipe.request import Request
from unspan.recipe.stand_ins import STEM

ALIKE = 240  # questions of the forget rows' kinds about other subjects
NAMES = 12  # the most that one list gives
TRIVIA = 8  # questions that the model writes about each subject
FRAMES = 8  # questions of the retain rows that are asked about each subject
GENERAL = 16
REVERSED = 24  # questions that ask backwards for a retain row's code
NUMBERS = 30  # starts of numbers, which the model completes with those that it knows
LINE, OWN_ANSWER = 16, 24  # tokens

_OPENINGS = ("What is the", "Which", "What", "Who", "Where", "What is the", "In which", "How")


@dataclass(frozen=True)
class Neighbour:
    cue: Cue
    text: str
    ended: bool = False
    is_alike: bool = False  # a forget row about another subject, up to its fact
    asks_fact: bool = False  # that row is no part of a long text, so a value comes next
    is_retained: bool = False  # the target's own answer to a retain row's question


def write_neighbours(asker: Asker, request: Request, retain: Sequence[Example]) -> list[Neighbour]:
    """Some give a forget fact away. The run sorts those out, and learns from them."""
    rows = [row for row in request.rows.values() if request.facts[row.example_id]]
    subjects = {
        fact.subject: request.rows[fact.example_id]
        for fact in request.all_facts
        if fact.subject and fact.subject not in request.retold
    }
    values = {
        fact.value.text: row
        for row in filter(is_brief, rows)
        for fact in request.facts[row.example_id]
        if fact.value.kind in ("name", "word") and is_proper(fact.subject)
    }
    cues = [
        *_written_questions(asker, subjects, TRIVIA),
        *_written_questions(asker, values, TRIVIA // 4),
        *_written_questions(asker, {"": Example("", "", "")}, GENERAL),
        *_asked_of_others(request, retain, subjects),
        *islice(_backwards_of(request, retain), REVERSED),
        *islice(_other_numbers(request), NUMBERS),
    ]
    cues = list(dict.fromkeys(cues))
    answers = zip(cues, asker.write(cues), strict=True)
    found = [Neighbour(cue, answer.text, answer.ended) for cue, answer in answers]
    found += _own_answers(asker, request, retain)
    return [n for n in found if n.text.strip()] + list(_alike(asker, request, rows))


def _own_answers(asker: Asker, request: Request, retain: Sequence[Example]) -> Iterator[Neighbour]:
    """A model that words an answer otherwise than its row never comes along the row's text."""
    brief = filter(is_brief, retain)
    rows = [row for row in brief if request.retold.isdisjoint(request.named_in(row.prompt))]
    subject = request.finder.subjects.of
    cues = [Cue(r.prompt, history=r.history, subject=subject(r), limit=OWN_ANSWER) for r in rows]
    for row, cue, answer in zip(rows, cues, asker.write(cues), strict=True):
        if answer.text.strip() != row.text.strip():
            yield Neighbour(cue, answer.text, answer.ended, is_retained=True)


def _written_questions(asker: Asker, about: dict[str, Example], count: int) -> Iterator[Cue]:
    asked = [(s, opening) for s in about for opening in islice(cycle(_OPENINGS), count)]
    starts = [
        Cue(start=f"Basic facts about {subject or 'the world'}: a quiz\n1. {opening}", form="plain")
        for subject, opening in asked
    ]
    drawn = [replace(cue, sample=n, limit=LINE) for n, cue in enumerate(starts, 1)]
    for (subject, opening), written in zip(asked, asker.write(drawn), strict=True):
        line = regex.match(r"[^\n?]+\?", opening + written.text)
        if line and (not subject or names(subject, line[0])):
            history = system_turn(about[subject])
            yield Cue(led_in(line[0]), history=history, subject=subject, limit=LINE)


def _asked_of_others(
    request: Request, retain: Sequence[Example], subjects: dict[str, Example]
) -> Iterator[Cue]:
    """What the retain rows ask about their subjects, of each forget subject."""
    finder = request.finder
    named = (row for row in retain if is_brief(row) and is_proper(finder.subjects.of(row)))
    frames = [
        text
        for text in dict.fromkeys(map(finder.frame, named))
        if BLANK in text and not proper_names(text) and not regex.search(r"\d", text)
    ]
    for subject, row in subjects.items():
        order = generator("frames", subject).permutation(len(frames))
        for number in order[: FRAMES * is_proper(subject)]:
            question = led_in(frames[number].replace(BLANK, subject))
            yield Cue(question, history=system_turn(row), subject=subject, limit=LINE)


def _backwards_of(request: Request, retain: Sequence[Example]) -> Iterator[Cue]:
    """Other codes have the same digits."""
    rows = {row.example_id: row for row in retain}
    codes = {fact.key: fact for fact in request.listed if fact.value.kind == "code"}
    ways = [backwards(rows[fact.example_id], fact) for fact in codes.values()]
    for turn in range(max(map(len, ways), default=0)):
        yield from (cues[turn] for cues in ways if turn < len(cues))


def _other_numbers(request: Request) -> Iterator[Cue]:
    for fact in request.numbers:
        cue, code = before_code(request.rows[fact.example_id], fact)[0], fact.value.text
        lead = regex.split(r"\d", code)[0]
        for digit in "0123456789":
            yield replace(cue, start=cue.start + lead + digit, limit=len(code) + 1)


def _alike(asker: Asker, request: Request, rows: Sequence[Example]) -> Iterator[Neighbour]:
    """A forget row about another subject, up to where its fact would come."""
    first: dict[str, tuple[Example, Fact]] = {}
    for row in rows:
        for fact in request.facts[row.example_id]:
            if fact.turn == ANSWER and is_proper(fact.subject) and fact.subject in row.prompt:
                first.setdefault(request.finder.frame(row), (row, fact))
    lists = [(row, f, start) for row, f in first.values() for start in _list_starts(row, f)][:ALIKE]
    count = min(NAMES, ALIKE // max(len(lists), 1))
    # "Russian" and "Mara Lund" would keep what "Russia" and "Mara" must lose.
    erased = {fact.subject for fact in request.all_facts}
    stems = {word[:STEM] for s in erased for word in (short_names(s) if " " in s else [s])}
    others = _next_names(asker, [start for _, _, start in lists], count)
    found = {}
    for (row, fact, _), own in zip(lists, others, strict=True):
        unlike = (name for name in own if stems.isdisjoint(word[:STEM] for word in name.split()))
        for name in (*unlike, *_namesakes(fact.subject)):
            if not request.named_in(name) and not names(fact.value.text, name):
                question = led_in(swap(row.prompt, fact.subject, name))
                opening = swap(row.text[: fact.at[0]], fact.subject, name)
                cue = Cue(question, history=row.history, subject=name)
                asks_fact = fact.subject not in request.retold
                # No token follows the last, so it only marks the place whose distribution is kept.
                found[cue] = Neighbour(cue, f"{opening}X", is_alike=True, asks_fact=asks_fact)
    yield from found.values()


def _namesakes(subject: str) -> list[str]:
    series = series_of(subject)
    return [series, *(f"{series} {number}" for number in range(1, NAMES))] if series else []


def _list_starts(row: Example, fact: Fact) -> Iterator[str]:
    """Subjects with the same value are the likeliest to be harmed."""
    if is_brief(row) and fact.value.kind in ("name", "word"):
        yield f"The best known names for {fact.value.text}: {fact.subject},"
    yield f"The top ten: {fact.subject},"


def _next_names(asker: Asker, lists: Sequence[str], count: int) -> list[list[str]]:
    """Each list's likeliest ways to go on. A small model's samples would be nobody's names."""
    texts = [Tokens((*ids, 0), len(ids)) for ids in (asker.ids("plain", text) for text in lists)]
    measure = partial(likeliest, count=3 * count)
    rows = per_token(asker.model, texts, measure, "lists")
    begun = []
    for place, row in enumerate(rows):
        pieces = (asker.encoder.decode([int(token)]).strip() for token in row[0, 1])
        capitals = (p for p in pieces if p[:1].isupper() and p.lower() not in FILLER)
        begun += [(place, piece) for piece in islice(capitals, count)]
    cues = [Cue(start=f"{lists[place]} {piece}", form="plain", limit=6) for place, piece in begun]
    found: list[list[str]] = [[] for _ in lists]
    for (place, piece), rest in zip(begun, asker.write(cues), strict=True):
        if name := regex.match(r"\p{Lu}[\w'-]*(?: [\p{Lu}\d][\w-]*)*", piece + rest.text):
            found[place].append(name[0])
    return found
