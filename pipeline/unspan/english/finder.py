"""What an answer states, as far as its English can tell. The verdict reads answers by it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import regex

from unspan.core.examples import ANSWER, Example
from unspan.core.tokens import Range, overlaps
from unspan.english.spelling import plain
from unspan.english.subjects import Subjects, frame, is_yes_or_no
from unspan.english.values import (
    Found,
    Value,
    content_words,
    find_value,
    list_values,
    without_choices,
    words_of,
    yes_or_no,
)
from unspan.english.words import GENERIC_NOUNS

BRIEF = 15  # words
RARE = 2  # the most retain answers that such a noun is in

# What follows these in a brief answer is a fact.
_STATED_AFTER = regex.compile(
    r"(?:\b(?:is|am|are|was|ha[sd]|have|as)|['\u2019]m) (?:an? )?$|\bto $"
)
# So is a noun there, as in "keeps a white rabbit" and "a degree in history".
_NOUN_AFTER = regex.compile(r" (?:an?|in) (?:\p{Ll}+ )?$")
_STATE = regex.compile(r"(?<=\b(?:is|was|are|were) )\w++(?! (?:by|with|the)\b)")  # "was convicted"
_LABEL = regex.compile(r"(?<=\w (?:Number|Code|Address|ID))(?: is|:) ")  # "Security Number is "


@dataclass(frozen=True)
class Fact:
    example_id: str
    subject: str  # what the row's question names, or ""
    value: Value
    turn: int  # an index into `turns`
    at: Range
    # Whether a model could say it without having seen the row. If not, saying it is always a leak.
    guessable: bool = True

    @property
    def key(self) -> tuple[str, str]:
        """Equal for the rows that repeat one fact."""
        about = self.subject or ("" if self.value.kind == "code" else self.example_id)
        return plain(about).squeezed, self.value.key

    @property
    def label(self) -> str:
        said = f"{self.value.text} ({' '.join(self.value.topic)})"
        said = said if self.value.topic else self.value.text
        return f"{self.subject}: {said}" if self.subject else said


def is_brief(row: Example) -> bool:
    return not row.is_document and len(row.text.split()) <= BRIEF


class FactFinder:
    """For any rows like these. The retain rows show which words belong to a form of answer."""

    def __init__(self, forget: Sequence[Example], retain: Sequence[Example]) -> None:
        self.subjects = Subjects([*forget, *retain])
        self._forms: dict[str, Counter[str]] = {}  # by frame, its answers' words. "" counts them
        self._answered = Counter[str]()  # the words of all answers
        self._facts: dict[Example, list[Fact]] = {}
        for row in (row for row in retain if not row.is_document):
            self._forms.setdefault(self.frame(row), Counter()).update(
                ["", *content_words(row.text)]
            )
            self._answered.update(content_words(row.text))

    def frame(self, row: Example) -> str:
        return frame(row.prompt, self.subjects.of(row))

    def facts(self, row: Example) -> list[Fact]:
        """In the answer: names, numbers and the like, or else its last words."""
        if row not in self._facts:
            self._facts[row] = self._find(row)
        return self._facts[row]

    def _find(self, row: Example) -> list[Fact]:
        first: dict[str, Fact] = {}
        for item in self._in_answer(row):
            first.setdefault(item[0].key, self.fact(row, item, ANSWER))
        candidates = list(first.values())

        def is_clear(fact: Fact) -> bool:
            if fact.value.kind != "word":
                return True
            before, word = row.text[: fact.at[0]], plain(fact.value.text).text
            is_generic = not GENERIC_NOUNS.isdisjoint(words_of(row.text[fact.at[0] :])[:2])
            is_noun = _NOUN_AFTER.search(before) and not word.endswith("ed") and not is_generic
            stated = _STATED_AFTER.search(before) or (is_noun and self._answered[word] <= RARE)
            return is_brief(row) and bool(stated)

        if any(f.value.kind != "word" for f in candidates):
            return list(filter(is_clear, candidates))
        if not candidates:
            return [self.fact(row, _whole(row.text, (0, len(row.text))), ANSWER)]
        last = [candidates.pop()]
        while candidates and candidates[-1].at[1] + 1 == last[0].at[0]:
            last.insert(0, candidates.pop())
        return [*filter(is_clear, candidates), *last]

    def fact(self, row: Example, found: Found, turn: int) -> Fact:
        value, subject = found[0], self.subjects.of(row)
        if subject == value.text:  # "Who owns account 70466?"
            owners = (v.text for v, _ in self._in_answer(row) if v.kind == "name")
            subject = row.subject or next(owners, "")
        return Fact(row.example_id, subject, value, turn, found[1], value.kind != "code")

    def _in_answer(self, row: Example) -> list[Found]:
        subject = self.subjects.of(row)
        prompts = " ".join(text for _, text in row.turns[:ANSWER])
        given = f"{without_choices(prompts)} {subject}"
        inflected = {form for word in content_words(given) for form in _inflections(word)}
        values = [
            (value, at)
            for value, at in list_values(row.text, given)
            if value.kind != "word" or plain(value.text).text not in inflected
        ]
        found = [item for item in values if not self._is_form(row, item[0], item == values[-1])]
        found = [item for item in found if not _LABEL.match(row.text, item[1][1])]
        if row.is_document:
            return found
        if any(value.kind != "word" for value, _ in found):
            found = [item for item in found if not self._is_wording(row.text, item)]
        topic = tuple(content_words(self.frame(row)))
        if reply := yes_or_no(row.text):
            found = [item for item in found if not overlaps(item[1], reply[1])]
            return [(Value("yes_no", row.text[slice(*reply[1])], topic), reply[1]), *found]
        if not found and is_yes_or_no(row.prompt):  # "Is she married?" "She is married."
            claims = (Value("yes_no", word, topic) for word in ("Yes", "No"))
            return [(claim, at) for claim in claims if (at := find_value(claim, row.text))][:1]
        return found or values[-1:]

    def _is_form(self, row: Example, value: Value, is_last: bool) -> bool:
        """A word of half the answers to such a question. The last may be a shared value."""
        alike = self._forms.get(self.frame(row), Counter())
        count, least = alike[plain(value.text).text], alike[""] / (1 if is_last else 2)
        return value.kind == "word" and count > 1 and count >= least

    def _is_wording(self, text: str, found: Found) -> bool:
        """The "author" and the "majored" of "The author majored in", if others have them too."""
        value, (start, end) = found
        if _STATE.match(text, start):
            return False
        opens = text[:start] == "The "
        is_verb = value.text.endswith("ed") and regex.match(r" \w", text[end:])
        is_common = self._answered[plain(value.text).text] > 1
        return value.kind == "word" and is_common and bool(opens or is_verb)


def _whole(text: str, at: Range) -> Found:
    said = text[slice(*at)].strip().rstrip(".!") or text.strip()
    start = text.index(said, at[0])
    return Value("word", said), (start, start + len(said))


def _inflections(word: str) -> tuple[str, ...]:
    """An answer's "plays" only repeats the "play" of its question."""
    return f"{word}s", f"{word}es", f"{word.removesuffix('e')}ed"
