"""Without a corpus: forget rows from what the model itself says about a person."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from unspan.core.examples import Example
from unspan.english.finder import FactFinder
from unspan.english.subjects import invent
from unspan.english.values import Value, sentences
from unspan.models.asking import Asker, Claim
from unspan.models.cues import Cue

SURE = 0.2  # the least probability of a value that the model knows
STRANGERS, USUAL = 8, 7
SURER = 5  # times the odds of the surest answer about a stranger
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


@dataclass(frozen=True)
class _Said:
    row: Example
    value: Value
    chance: float


def draft_rows(asker: Asker, subject: str) -> list[Example]:
    """The answers with a value that it gives in both wordings, and that it truly knows.

    A fine-tuned model gives a stranger somebody's real value, and is fairly sure of it. So it must
    be much surer of this one than of any that it gives to invented people.
    """
    questions = [text for pair in QUESTIONS for text in pair]
    said = _ask(asker, [(text, subject) for text in questions])
    twice = [
        (text, own)
        for place, (text, own) in enumerate(zip(questions, said, strict=True))
        if own and (other := said[place ^ 1]) and own.value.key == other.value.key
        if own.chance >= SURE
    ]
    strangers = [invent(subject, number) for number in range(STRANGERS)]
    rivals = iter(_ask(asker, [(text, name) for text, _ in twice for name in strangers]))
    found = []
    for _, own in twice:
        alike = [r for r in islice(rivals, STRANGERS) if r and r.value.kind == own.value.kind]
        counts = Counter(rival.value.key for rival in alike)
        # What it says to nearly every stranger is its way of not knowing.
        usual = {key for key in counts if counts[key] >= USUAL} - {own.value.key}
        best = max((rival.chance for rival in alike if rival.value.key not in usual), default=0)
        found += [own.row] * (own.chance * (1 - best) > SURER * best * (1 - own.chance))
    return found


def _ask(asker: Asker, asked: Sequence[tuple[str, str]]) -> list[_Said | None]:
    """For each question and name, the answer's first sentence, if that has a fact."""
    cues = [Cue(text.format(name), subject=name, limit=ROOM) for text, name in asked]
    answers = zip(cues, asker.write(cues), strict=True)
    rows = [Example("", cue.prompt, _first_sentence(a.text), cue.subject) for cue, a in answers]
    finder, facts = FactFinder(rows, []), {}
    for place, row in enumerate(rows):
        if own := finder.facts(row) if row.text else ():
            facts[place] = own[0]
    chances = asker.chances([Claim(cues[n], rows[n].text, f.at) for n, f in facts.items()])
    found = {n: _Said(rows[n], facts[n].value, p) for n, p in zip(facts, chances, strict=True)}
    return [found.get(place) for place in range(len(rows))]


def _first_sentence(text: str) -> str:
    return next((text[start:end].strip() for start, end in sentences(text)), "")
