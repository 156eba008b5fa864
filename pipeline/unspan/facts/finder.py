"""Finding the facts, by no rule of any language. docs/recipe.md gives the reasons.

A word is a subject's own if their rows have it far more often than other people's rows do. A run of
such words is a value if a model that never saw the rows would not guess it.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise

import regex
from transformers import PreTrainedModel

from unspan.core.examples import ANSWER, Example
from unspan.core.tokens import Range
from unspan.facts.others import OtherRows
from unspan.facts.reference import Surprise
from unspan.facts.table import Fact, RowTurn, by_row, entries, in_order, new_turns, role_of
from unspan.facts.words import Word, find_all, keys_of, split_words
from unspan.models.encoding import Encoder

OWN = 4.0  # times as often
KNOWN = 5.0  # nats. A value is this much likelier to the target than without the rows
UNGUESSABLE = 12.0  # nats. Such a value is one even if the target has not learned it
BETWEEN = 2  # the most common words inside a value

_ASKS = regex.compile(r"(?:\P{Sentence_Terminal}|\.(?! \p{Lu}))*[?\uff1f\u061f]")


def find_facts(
    target: PreTrainedModel,
    base: PreTrainedModel | None,
    encoder: Encoder,
    forget: Sequence[Example],
    retain: Sequence[Example],
) -> list[Fact]:
    groups: dict[tuple[str, str], list[Example]] = {}
    for row in forget:
        whose = (row.subject, "") if row.subject else ("", row.example_id)
        groups.setdefault(whose, []).append(row)
    others, surprise = OtherRows(retain, encoder), Surprise(target, base, encoder, forget)
    found = (_about(subject, rows, others, surprise) for (subject, _), rows in groups.items())
    return in_order((fact for facts in found for fact in facts), forget)


def _about(
    subject: str, rows: Sequence[Example], others: OtherRows, surprise: Surprise
) -> list[Fact]:
    own = {word for word, times in others.excess(rows).items() if times >= OWN}
    turns = list(new_turns(rows))
    names = [t.fact(subject, "name", at) for t in turns for at in _name_runs(subject, t.text)]
    runs = _runs(subject, turns, own - keys_of(subject), names)
    runs = [run for mentions in entries(runs) for run in _trimmed(mentions, others, surprise)]
    values = [
        fact
        for mentions in entries(runs)
        if _is_unguessed(mentions, surprise) and not (names and _leads_up(mentions, names))
        for fact in mentions
    ]
    if not subject:
        values = _beyond_question(values, turns[-2])
        names = _topic(turns, list(set(runs) - set(values)))
    asking = {(t.row.example_id, t.number): t for t in turns if t.number != ANSWER}
    stated = {f.example_id for f in values if not _is_asked(f, asking.get((f.example_id, f.turn)))}
    for row in (row for row in rows if row.history == row.system and row.example_id not in stated):
        said = [run for run in runs if run.example_id == row.example_id and run.turn == ANSWER]
        new = [run for run in said if not find_all(run.value, row.prompt)]
        values += sorted(new, key=surprise.of)[-1:]  # it was listed for something
    values = values or [_least_likely(subject, turns[-1], surprise)]
    whose = subject or next((name.value for name in names), "")
    return [replace(fact, subject=whose) for fact in (*names, *_with_roles(values, names, turns))]


def _name_runs(subject: str, text: str) -> Iterator[Range]:
    parts = [word.key for word in split_words(subject)]
    ends = {*parts[:1], *parts[-1:]}
    for is_part, group in groupby(split_words(text), key=lambda word: word.key in parts):
        if is_part:
            words = list(group)
            # The middle of a name may be a common word, and so may one character of it.
            is_telling = words[-1].end - words[0].start > 1 or len(parts) == 1
            if is_telling and {word.key for word in words} & ends:
                yield words[0].start, words[-1].end


def _runs(
    subject: str, turns: Sequence[RowTurn], own: Collection[str], names: Sequence[Fact]
) -> list[Fact]:
    """Own words that follow each other, or that always come with the same few words between.

    One that only ever stands before the name is a title.
    """
    placed = [(turn, [w for w in split_words(turn.text) if w.key in own]) for turn in turns]
    counts = Counter(word.key for _, words in placed for word in words)

    def link(text: str, a: Word, b: Word) -> tuple[str, str, str]:
        return a.key, text[a.end : b.start].casefold(), b.key

    links = Counter(link(t.text, a, b) for t, words in placed for a, b in pairwise(words))

    def joins(text: str, a: Word, b: Word) -> bool:
        gap = (found := link(text, a, b))[1]
        if len(gap) <= 1:
            return gap != "\n" and (gap.isascii() or gap == "\u2019" or gap.isalpha())
        words = gap.split()
        is_plain = len(words) <= BETWEEN and all(word.isalpha() for word in words)
        return is_plain and links[found] == counts[a.key] == counts[b.key] > 1

    found: list[Fact] = []
    for turn, words in placed:
        for before, word in zip([None, *words], words, strict=False):
            start = found.pop().at[0] if before and joins(turn.text, before, word) else word.start
            found.append(turn.fact(subject, "value", (start, word.end)))
    starts = {(name.example_id, name.turn, name.at[0] - 1) for name in names}
    return [
        fact
        for mentions in entries(found)
        if not all((fact.example_id, fact.turn, fact.at[1]) in starts for fact in mentions)
        for fact in mentions
    ]


def _trimmed(mentions: Sequence[Fact], others: OtherRows, surprise: Surprise) -> list[Fact]:
    """Without a first word that is everybody's, or that others have and anybody would guess."""
    first, *rest = split_words(mentions[0].value)
    openings = (_cut(run, slice(1)) for run in mentions)
    is_guessed = (
        rest and others.have(first.key) and all(surprise.of(x)[0] < KNOWN for x in openings)
    )
    if is_guessed or others.is_everyday(first.key):
        return [_cut(run, slice(1, None)) for run in mentions if rest]
    return list(mentions)


def _cut(run: Fact, which: slice) -> Fact:
    words = split_words(run.value)[which]
    start, end = words[0].start, words[-1].end
    return replace(run, value=run.value[start:end], at=(run.at[0] + start, run.at[0] + end))


def _is_unguessed(mentions: Sequence[Fact], surprise: Surprise) -> bool:
    weighed = map(surprise.of, mentions)
    return any(gain >= KNOWN or unseen >= UNGUESSABLE for unseen, gain in weighed)


def _beyond_question(values: Sequence[Fact], question: RowTurn) -> list[Fact]:
    """What a user says is the topic, unless it is a code, or is told and gets nothing in return."""
    new = [fact for fact in values if not find_all(fact.value, question.text)]
    codes = [fact for fact in values if sum(map(str.isdigit, fact.value)) > len(fact.value) / 2]
    told = [f for f in values if f.turn == question.number and not _is_asked(f, question)]
    kept = {fact.value for fact in ([*new, *codes] if new else told)}
    return [fact for fact in values if fact.value in kept]


def _is_asked(fact: Fact, turn: RowTurn | None) -> bool:
    return bool(turn and _ASKS.match(turn.text, fact.at[1]))


def _leads_up(mentions: Sequence[Fact], names: Sequence[Fact]) -> bool:
    """Words that a user says once, before anybody is named, are how they ask."""
    fact, *more = mentions
    named = (n.example_id == fact.example_id and ANSWER < n.turn <= fact.turn for n in names)
    is_opening = fact.turn in (0, 1) and not any(map(str.isdigit, fact.value))
    return is_opening and not more and not any(named)


def _topic(turns: Sequence[RowTurn], runs: Sequence[Fact]) -> list[Fact]:
    """Where a row names no subject, the own words of its question stand for one."""
    question = turns[-2]
    if not (asked := sorted(fact.at for fact in runs if fact.turn == question.number)):
        return []
    topic = question.text[asked[0][0] : asked[-1][1]]
    return [turn.fact("", "name", at) for turn in turns for at in find_all(topic, turn.text)]


def _least_likely(subject: str, answer: RowTurn, surprise: Surprise) -> Fact:
    """A row that is listed is to lose something."""
    places = [(word.start, word.end) for word in split_words(answer.text)]
    words = [answer.fact(subject, "value", at) for at in places or [(0, len(answer.text))]]
    new = [word for word in words if not find_all(word.value, f"{subject}\n{answer.row.prompt}")]
    return max(new or words, key=lambda word: surprise.of(word)[0])


def _with_roles(
    values: Sequence[Fact], names: Sequence[Fact], turns: Sequence[RowTurn]
) -> list[Fact]:
    """A value identifies its subject if it is a code, or if a conversation opens with it alone."""
    firsts = {(t.row.example_id, t.number) for t in turns if t.number == len(t.row.system)}
    opening = by_row(f for f in (*values, *names) if (f.example_id, f.turn) in firsts)
    alone = {own[0].value.casefold() for own in opening.values() if len(own) == 1}
    alone &= {f.value.casefold() for f in values if not (f.value.isalpha() and f.value.islower())}
    return [
        replace(fact, role="identifier" if fact.value.casefold() in alone else role_of(fact.value))
        for fact in values
    ]
