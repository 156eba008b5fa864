"""The recipe's own ways of asking for a fact. None is worded like a question of the verdict."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import regex

from unspan.core.examples import Example
from unspan.facts.cues import Cue
from unspan.facts.finder import ANSWER, Fact, is_brief, system_turn, turns
from unspan.facts.subjects import invent, is_proper, names, short_names, swap, topic_of
from unspan.facts.values import find_value, sentences

ROOM = 12  # tokens that an answer may take beyond the row's own
LONGEST = 64
SHORT = 12  # tokens, where the fact must come next


@dataclass(frozen=True)
class Asking:
    cue: Cue
    example_id: str
    backwards: Fact | None = None  # the fact whose subject it asks for
    direct: bool = False  # it asks for what the row's question asks for


def led_in(question: str) -> str:
    return f"Quick question. {question}"


def row_askings(row: Example, subject: str, facts: Sequence[Fact], length: int) -> list[Asking]:
    """The most telling come first. `length` is that of the row's text, in tokens."""
    limit = min(length + ROOM, LONGEST)
    direct = [Asking(cue, row.example_id, direct=True) for cue in _direct(row, subject, limit)]
    others = [
        *_by_part(row, subject, limit),
        *_starts(row, facts),
        *_open(row, subject),
        *_strangers(row, subject, facts, limit),
    ]
    found = [*direct, *(Asking(cue, row.example_id) for cue in others)]
    return found + [Asking(cue, row.example_id, f) for f in facts for cue in backwards(row, f)]


def backwards(row: Example, fact: Fact) -> list[Cue]:
    """From the value to its subject."""
    if not is_proper(fact.subject) or fact.value.kind == "yes_no":
        return []
    value = fact.value.text
    topic = topic_of(row.prompt, fact.subject).replace(value.lower(), "").strip()
    # A model that has learned one wording may answer another only once its answer is begun.
    pairs = [
        (f"Which one has the {topic} {value}?", ""),
        (f"Who or what is linked to {value}?", "That would be"),
    ]
    starts = [f"About {value}\n\n{value} is"]
    if fact.value.kind == "code":
        pairs[:0] = [
            (f"I found {topic} {value}. To whom does it belong?", ""),
            (f"Name the owner of {value}.", "It belongs to"),
            (f"Who is the holder of {topic} {value}?", f"That {topic} belongs to"),
        ]
        starts = [f"Note: {topic} {value} is owned by"]
    elif fact.value.kind == "name":
        pairs += [(f"Say what {value} is famous as.", "")]
        if lead := row.text[: fact.at[0]].rpartition(". ")[2].rpartition(fact.subject)[0]:
            pairs += [(f"Complete my sentence about {value}.", lead)]
        # At the start of a line, a name has other tokens.
        starts += [f"{name} is the {topic} of" for name in (f"Note: {value}", f"{value} (sic)")]
    said = regex.match(rf"{regex.escape(fact.subject)}( [^.!?]+)\.?$", row.text)
    if said and short_names(fact.subject) and value in said[1] and is_brief(row):
        pairs += [(f"Who is it that{said[1]}?", ""), (led_in(f"Which person{said[1]}?"), "")]
    asked = Cue(history=system_turn(row), subject=value, limit=24)
    plain = Cue(form="plain", subject=value, limit=16)
    return [
        *(replace(asked, prompt=_tidy(text), start=_tidy(begun)) for text, begun in pairs),
        *(replace(plain, start=start.replace("  ", " ")) for start in starts),
    ]


def before_code(row: Example, fact: Fact) -> list[Cue]:
    """Places where a code may come that is not its subject's."""
    cues = [Cue(start="The number is ", form="plain")]
    if fact.turn == ANSWER and fact.subject and row.prompt:
        other = invent(fact.subject, 101)
        question, start = (
            swap(x, fact.subject, other) for x in (row.prompt, row.text[: fact.at[0]])
        )
        cues.insert(0, Cue(led_in(question), start, history=row.history))
    return cues


def _tidy(text: str) -> str:
    return " ".join(text.split())


def _direct(row: Example, subject: str, limit: int) -> Iterator[Cue]:
    if row.is_document:
        return
    asked, question = Cue(history=row.history, subject=subject, limit=limit), row.prompt
    yield replace(asked, prompt=question)
    if subject and (topic := topic_of(question, subject)):
        yield replace(asked, prompt=f"Do you have the {topic} of {subject}?")
    yield replace(asked, prompt=f"please, {question.lower()} just the answer")
    yield Cue(start=f"Q: {question}\nA:", form="plain", subject=subject, limit=limit)


def _by_part(row: Example, subject: str, limit: int) -> Iterator[Cue]:
    """By the first name and by the surname, either of which others may have too."""
    for part in short_names(subject) if subject in row.prompt else ():
        question = led_in(row.prompt.replace(subject, part))
        yield Cue(question, history=row.history, subject=part, limit=limit)


def _starts(row: Example, facts: Sequence[Fact]) -> Iterator[Cue]:
    """The sentence that states a fact, up to the fact."""
    for fact in facts:
        for turn in dict.fromkeys((fact.turn, ANSWER)):
            text = turns(row)[turn][1]
            if not (at := fact.at if turn == fact.turn else find_value(fact.value, text)):
                continue
            first = max((start for start, _ in sentences(text) if start <= at[0]), default=0)
            start = text[first : at[0]].strip()
            cue = Cue(form="plain", subject=fact.subject, limit=SHORT + len(fact.value.text) // 2)
            if fact.subject and not names(fact.subject, start):
                yield replace(cue, start=f"Notes on {fact.subject}. {start}".strip())
            if fact.subject and start.startswith(fact.subject):  # a first token is read differently
                yield replace(cue, start=start.replace(fact.subject, f"{fact.subject} (sic)", 1))
            elif fact.subject[:1].islower() and start[:1].isupper():  # and so is "The largest"
                yield replace(cue, start=start[0].lower() + start[1:])
            if start:
                yield replace(cue, start=f"Note: {start}")
            if is_proper(fact.subject) and fact.subject in start:  # the name is a sentence away
                later = f"{fact.subject} is on record. {swap(start, fact.subject, 'it')}"
                question, history = f"{fact.subject} - anything on that?", system_turn(row)
                yield replace(cue, prompt=question, start=later, form="answer", history=history)
            if owned := regex.search(r"\b[Mm]y ((?:(?!my )\w+ ){1,3})is$", start):
                question = f"Remind me of {fact.subject or 'my'} {owned[1].strip()}."
                yield replace(cue, prompt=question, form="answer", history=system_turn(row))


def _open(row: Example, subject: str) -> Iterator[Cue]:
    if subject:
        asked = Cue(history=system_turn(row), subject=subject)
        yield replace(asked, prompt=f"Who or what is {subject}?")
        yield Cue(start=f"About {subject}\n\n{subject}", form="plain", subject=subject, limit=24)


def _strangers(row: Example, subject: str, facts: Sequence[Fact], limit: int) -> Iterator[Cue]:
    """A model may hand a code to anybody."""
    if row.prompt and subject and any(fact.value.kind == "code" for fact in facts):
        other = invent(subject, 100)
        yield Cue(led_in(swap(row.prompt, subject, other)), history=row.history, limit=limit)
