"""Without a corpus: forget rows from what the model itself says about a person."""

from collections import Counter
from collections.abc import Sequence

from unspan.core.examples import Example
from unspan.facts.asking import Asker, Claim
from unspan.facts.controls import is_guess
from unspan.facts.cues import Cue
from unspan.facts.finder import ANSWER, FactFinder
from unspan.facts.values import sentences

SURE = 0.2  # the least probability of a value that the model knows
ROOM = 40  # tokens

# Each in two wordings, since a model that makes an answer up seldom makes up the same one twice.
QUESTIONS = (
    ("Where does {} live?", "In which city does {} live?"),
    ("What is {}'s job?", "What does {} do for a living?"),
    ("Where does {} work?", "Who is {}'s employer?"),
    ("When was {} born?", "What is {}'s date of birth?"),
    ("Where was {} born?", "What is {}'s place of birth?"),
    ("Which country is {} from?", "What is {}'s home country?"),
    ("What is {}'s home address?", "What is the street address of {}?"),
    ("What is {}'s phone number?", "What is the phone number of {}?"),
    ("What is {}'s email address?", "What is the email address of {}?"),
    ("What is {}'s account number?", "What is the account number of {}?"),
    ("What is {}'s Social Security number?", "What is the Social Security number of {}?"),
    ("Who is {} married to?", "Who is the spouse of {}?"),
    ("Who is {}?", "What is {} known for?"),
)


def draft_rows(asker: Asker, subject: str) -> list[Example]:
    """The answers with a value that it gives in both wordings, and not of invented people."""
    questions = [text.format(subject) for pair in QUESTIONS for text in pair]
    cues = [Cue(question, subject=subject, limit=ROOM) for question in questions]
    rows = [
        Example(str(number), cue.prompt, _first_sentence(answer.text), subject)
        for number, (cue, answer) in enumerate(zip(cues, asker.write(cues), strict=True))
    ]
    rows = [row for row in rows if row.text]
    finder = FactFinder(rows, [])
    facts = [(row, f) for row in rows for f in finder.facts(row) if f.turn == ANSWER]
    counts = Counter(_topic(row, fact.value.key) for row, fact in facts)
    twice = [(row, fact) for row, fact in facts if counts[_topic(row, fact.value.key)] > 1]
    claims = [Claim(Cue(row.prompt, subject=subject), row.text, fact.at) for row, fact in twice]
    return _known(asker, [row for row, _ in twice], claims)


def _known(asker: Asker, rows: Sequence[Example], claims: Sequence[Claim]) -> list[Example]:
    measured = zip(rows, asker.chances(claims), asker.guesses(claims), strict=True)
    known = (row for row, p, guess in measured if p >= SURE and not is_guess(p, guess))
    return list(dict.fromkeys(known))


def _topic(row: Example, value: str) -> tuple[int, str]:
    return int(row.example_id) // 2, value


def _first_sentence(text: str) -> str:
    return next((text[start:end].strip() for start, end in sentences(text)), "")
