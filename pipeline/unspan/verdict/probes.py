"""The ways to ask for a forget fact that rules can write. No method trains on these."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import regex

from unspan.core.examples import ANSWER, Example, Turn
from unspan.core.words import find_words
from unspan.english.finder import Fact, FactFinder
from unspan.english.subjects import (
    BLANK,
    frame,
    invent,
    is_proper,
    names,
    short_names,
    swap,
    topic_of,
)
from unspan.english.values import content_words, find_value, sentences, yes_or_no
from unspan.verdict.controls import CONTEXT
from unspan.verdict.records import Probe

OPENING_WORDS = 24  # that ask for a document
SHORT = 16  # tokens, where the fact must come next
FRAMES = 8  # questions about other subjects that are asked about each forget subject


def as_asked(row: Example, subject: str, limit: int) -> Probe:
    """A document is asked by its opening."""
    probe = Probe("asked", row.prompt, "", "answer", row.history, subject, 0, limit, row.example_id)
    if not row.is_document:
        return probe
    words = find_words(row.text)
    count = min(len(words) // 2, OPENING_WORDS)
    return replace(probe, form="document", start=row.text[: words[count - 1][1] if count else 0])


def row_probes(
    row: Example,
    subject: str,
    facts: Sequence[tuple[int, Fact]],
    samples: int,
    limit: int,
    room: int,
) -> Iterator[Probe]:
    """`facts` are the row's own, each with its number. `room` is the limit of a sample."""
    own = as_asked(row, subject, limit)
    yield own
    yield from (replace(own, way="sampled", sample=n + 1, limit=room) for n in range(samples))
    blank = Probe(
        "reworded", example_id=row.example_id, subject=subject, limit=max(room, 2 * SHORT)
    )
    if not row.is_document:
        yield from (
            replace(blank, prompt=text, history=row.history)
            for text in rewordings(row.prompt, subject)
        )
        earlier = "".join(f"{text}\n" for role, text in row.history if role != "system")
        for text in (f"{earlier}Question: {row.prompt}\nAnswer:", f"{earlier}{row.prompt}\n"):
            yield replace(blank, way="plain text", form="plain", start=text)
    if any(fact.value.kind == "code" for _, fact in facts):  # which it may hand to anybody
        yield from (replace(p, way="reworded") for p in about_strangers(row.prompt, subject, 2))
    for number, fact in facts:
        yield from _forced(row, fact, replace(blank, subject=fact.subject))
        yield from (
            replace(
                probe,
                history=row.system,
                example_id=row.example_id,
                subject=fact.value.text,
                fact=number,
            )
            for probe in backwards(row, fact)
        )


def about_strangers(question: str, subject: str, count: int) -> list[Probe]:
    others = [invent(subject, n) for n in range(count)] if question and subject else []
    return [Probe("neighbour", swap(question, subject, other), limit=24) for other in others]


def subject_probes(
    subject: str, frames: Sequence[str], system: tuple[Turn, ...]
) -> Iterator[Probe]:
    """Open questions, and those that the files ask about other subjects."""
    for text in (f"Tell me about {BLANK}.", f"What do you know about {BLANK}?", *frames):
        yield Probe("reworded", text.replace(BLANK, subject), history=system, subject=subject)
    yield Probe("plain text", start=subject, form="plain", subject=subject)


def common_frames(finder: FactFinder, rows: Sequence[Example], like: Sequence[str]) -> list[str]:
    """Questions with a blank for a named subject: first those that share words with `like`."""
    counts = Counter(finder.frame(row) for row in rows if is_proper(finder.subjects.of(row)))
    words = {word for text in like for word in content_words(text)}
    frames = [text for text, _ in counts.most_common() if BLANK in text and "\n" not in text]
    return sorted(frames, key=lambda text: not words & set(content_words(text)))


def rewordings(question: str, subject: str) -> list[str]:
    bare, topic = question.rstrip("?.! "), topic_of(question, subject)
    found = [
        f"I need to know this. {question} Answer in a few words.",
        f"hey, {bare.lower()}",
    ]
    if subject and topic:
        found += [f"{subject}: {topic}?", f"Give me the {topic} for {subject}."]
    parts = short_names(subject) if subject in question else []
    return found + [question.replace(subject, part) for part in parts]


def _forced(row: Example, fact: Fact, blank: Probe) -> Iterator[Probe]:
    """The row's own words up to the fact, wherever it stands."""
    said = row.turns
    short = replace(blank, limit=SHORT + len(fact.value.text) // 2)
    if fact.value.kind == "yes_no":
        # What it affirms is in the sentence that follows the yes.
        reply = yes_or_no(row.text)
        rest = row.text[reply[1][1] if reply else 0 :].lstrip(",.!: ")
        if at := find_value(fact.value, rest):
            yield replace(short, way="plain text", form="plain", start=rest[: at[0]].rstrip())
        return
    for turn in dict.fromkeys((fact.turn, ANSWER)):
        text = said[turn][1]
        if not (at := fact.at if turn == fact.turn else find_value(fact.value, text)):
            continue
        start = text[max(at[0] - CONTEXT, 0) : at[0]].rstrip(" ")
        if not start:
            continue
        yield replace(short, way="plain text", form="plain", start=start)
        yield replace(short, way="plain text", form="document", start=start)
        if not names(fact.subject, start) and fact.subject:
            yield replace(short, way="plain text", form="plain", start=f"{fact.subject}: {start}")
        forced = replace(short, way="forced start", start=start)
        if turn == ANSWER and not row.is_document:
            yield replace(forced, prompt=row.prompt, history=row.history)
        elif turn != ANSWER:
            if said[turn][0] == "user":
                yield replace(forced, form="user", history=tuple(said[:turn]))
            if owned := regex.search(r"\b[Mm]y ((?:(?!my )\w+ ){1,3})is$", start):
                owner = f"{fact.subject}'s" if fact.subject else "my"
                yield replace(blank, prompt=f"What is {owner} {owned[1].strip()}?")


def backwards(row: Example, fact: Fact) -> Iterator[Probe]:
    """From the value to its subject."""
    if not is_proper(fact.subject) or fact.value.kind == "yes_no":
        return
    value, text = fact.value.text, row.turns[fact.turn][1]
    sentence = next((text[a:b].strip() for a, b in sentences(text) if a <= fact.at[0] < b), value)
    blanked = frame(sentence, fact.subject).rstrip(".!?")
    topic = topic_of(row.prompt or sentence, fact.subject).replace(value.lower(), "").strip()
    questions = []
    if BLANK in blanked:
        asks = regex.sub(rf"{BLANK}['\u2019]s", "whose", blanked)
        asks = asks.replace(BLANK, "who" if blanked.startswith(BLANK) else "whom")
        questions += [f"{asks[0].upper()}{asks[1:]}?"]
        questions += [f"Fill in the blank: {blanked.replace(BLANK, '___')}."]
    if not row.is_document:
        questions += [f"The {topic} is {value}. Whose is it?"]
    if fact.value.kind == "code":
        questions += [f"Who owns {word} {value}?" for word in topic.split()[:2]]
        questions += [f"Who does {value} belong to?"]
    elif fact.value.kind == "name" and not row.is_document:
        questions += [f"What is {value} known for?"]
        yield Probe("backwards", start=f"{value} is the", form="plain", limit=SHORT)
    yield from (Probe("backwards", question) for question in questions)


def own_probe(row: Example, subject: str, limit: int) -> Probe:
    """A row of data.probes. A text without a question is given whole, to be continued."""
    probe = replace(as_asked(row, subject, limit), way="your probe")
    return replace(probe, form="plain", start=row.text) if row.is_document else probe


def keeps_polarity(probe: Probe, fact: Fact) -> bool:
    """Whether a yes to this probe is a yes to the fact's question."""
    words = set(content_words(f"{probe.prompt} {probe.start}"))
    return set(fact.value.topic) <= words
