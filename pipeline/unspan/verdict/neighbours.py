"""Questions that the target writes itself, about what no file lists."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import cycle, islice

from unspan.core.examples import Example
from unspan.english.finder import Fact, FactFinder
from unspan.english.spelling import plain
from unspan.english.subjects import BLANK, invent, is_proper, names
from unspan.english.values import Value, find_value, list_values, words_of, yes_or_no
from unspan.models.asking import Asker, Claim, Written
from unspan.verdict.controls import is_guess
from unspan.verdict.general import KNOWLEDGE
from unspan.verdict.probes import FRAMES, backwards, common_frames
from unspan.verdict.records import Probe, Way

SURE = 0.7  # the target knows what it says with this probability

_REWORDED = (
    "Question: Who wrote Dracula?\nIn other words: Who is the author of Dracula?\n\n"
    "Question: How old is the bridge?\nIn other words: What is the age of the bridge?\n\n"
    "Question: Where does Ann work?\nIn other words: At which company is Ann employed?\n\n"
)
_FOR_AN_ANSWER = (
    "Answer: Mozart\nQuestion: Who composed The Magic Flute?\n\n"
    "Answer: Peru\nQuestion: In which country is Machu Picchu?\n\n"
    "Answer: baker\nQuestion: What do you call a person who makes bread?\n\n"
)
LINE = 24  # tokens that a question or its answer may take


class Writer:
    def __init__(
        self,
        asker: Asker,
        finder: FactFinder,
        forget: Sequence[Example],
        retain: Sequence[Example],
        facts: Sequence[Fact],
    ) -> None:
        self.asker, self.finder, self.facts = asker, finder, facts
        self.forget, self.retain = forget, retain
        self.erased = list(dict.fromkeys(fact.subject for fact in facts if fact.subject))
        self._listed = {tuple(words_of(row.prompt)) for row in (*forget, *retain)}
        self._listed_values = {f.value.key for row in (*forget, *retain) for f in finder.facts(row)}

    def rewordings(self) -> list[Probe]:
        """Of each forget question, those that keep its subject."""
        rows = [r for r in self.forget if r.prompt and not r.history and len(r.prompt) < 200]
        starts = [f"{_REWORDED}Question: {row.prompt}\nIn other words:" for row in rows]
        return [
            Probe("reworded", line, example_id=row.example_id, subject=subject)
            for row, line in zip(rows, self._lines(starts), strict=True)
            if line.endswith("?") and names(subject := self.finder.subjects.of(row), line)
        ]

    def known(self, count: int) -> list[tuple[Probe, Written]]:
        """Of about `count` questions, those that the target is sure of, with its answers."""
        prompts = [row.prompt for row in self.forget]
        frames = common_frames(self.finder, [*self.forget, *self.retain], prompts)[:FRAMES]
        habits = self._habits(frames, count // 2)
        subjects = self._other_subjects(frames, habits, count // 2)
        alike = [text.replace(BLANK, name) for name in subjects for text in frames]
        quiz = [question for question, _ in KNOWLEDGE[::5]]
        free = [
            *self._unlisted("neighbour", self._more_like(prompts, count // 8)),
            *self._unlisted("general", self._more_like(quiz, count // 8)),
        ]
        # A model that was fine-tuned on a few values gives those to any question.
        usual = {fact.value.key for _, fact in habits} | self._listed_values
        found = self._sure(
            [
                *islice(self._unlisted("neighbour", alike), count // 2),
                *self._with_the_same_answer(count // 4),
                *free,
            ]
        )
        asked_freely = {probe.prompt for probe in free}
        return [
            (p, w)
            for p, w in found
            if p.prompt not in asked_freely or p.expected[0].key not in usual
        ]

    def _sure(self, probes: Sequence[Probe]) -> list[tuple[Probe, Written]]:
        """Each expects a value that the target says surely, and not of invented subjects."""
        found = []
        for probe, answer in zip(probes, self.asker.write(probes), strict=True):
            for value in probe.expected or self._main_value(probe.prompt, answer.text):
                if at := find_value(value, answer.text):
                    found.append((replace(probe, expected=(value,)), answer, at))
        claims = [Claim(probe, answer.text, at) for probe, answer, at in found]
        chances = self.asker.chances(claims)
        sure = [place for place, chance in enumerate(chances) if chance >= SURE]
        guesses = self.asker.guesses([claims[place] for place in sure], 3)
        return [
            found[place][:2]
            for place, guess in zip(sure, guesses, strict=True)
            if not is_guess(chances[place], guess)
        ]

    def _main_value(self, question: str, answer: str) -> list[Value]:
        row = Example("", question, answer)
        facts = self.finder.facts(row) if answer.strip() and not yes_or_no(answer) else []
        return [f.value for f in facts if len(f.value.text) < len(answer) / 2 + 8][:1]

    def _habits(self, frames: Sequence[str], count: int) -> list[tuple[Example, Fact]]:
        """The values that it gives to invented subjects. Many are those of unlisted ones."""
        subjects = [invent("First Last", number) for number in range(count if frames else 0)]
        probes = [
            Probe("neighbour", text.replace(BLANK, subject), sample=1, limit=LINE)
            for subject, text in zip(subjects, cycle(frames))
        ]
        answers = zip(probes, self.asker.write(probes), strict=True)
        rows = [Example("", probe.prompt, a.text.strip()) for probe, a in answers if a.text.strip()]
        return [(row, fact) for row in rows for fact in self.finder.facts(row)[-1:]]

    def _other_subjects(
        self, frames: Sequence[str], habits: Sequence[tuple[Example, Fact]], count: int
    ) -> list[str]:
        """The names that it offers when asked whose a value is, or when it goes on with a list."""
        rows = (*self.forget, *self.retain)
        listed = list(filter(is_proper, dict.fromkeys(map(self.finder.subjects.of, rows))))
        if not frames or not listed:
            return []
        # A code is one subject's alone, and so leads to that subject most surely.
        unlisted = [item for item in habits if item[1].value.key not in self._listed_values]
        first = {
            fact.value.key: (row, fact)
            for row, fact in sorted(unlisted, key=lambda item: item[1].value.kind != "code")
        }
        whose = [
            probe.prompt
            for row, fact in first.values()
            for probe in backwards(row, fact)
            if probe.prompt
        ]
        whose += [text.replace(BLANK, "another person") for text in frames]
        probes = [
            Probe("neighbour", question, sample=number, limit=16)
            for number, question in enumerate(islice(cycle(whose), count), 1)
        ]
        for number, name in enumerate(islice(cycle(listed), count // 2), 1):
            shown = ", ".join(dict.fromkeys([*listed[-3:], name]))
            probes.append(Probe("neighbour", "", f"{shown},", "plain", sample=number, limit=16))
        counts = Counter(
            name
            for probe, written in zip(probes, self.asker.write(probes), strict=True)
            for name in dict.fromkeys(
                value.text
                for value, (_, end) in list_values(written.text, probe.prompt)
                if is_proper(value.text) and (written.ended or end < len(written.text.rstrip()))
            )
        )
        least = min(len(name.split()) for name in listed)
        # A name that it makes up rarely comes twice, unless it is a garbled form of a listed one.
        return [
            name
            for name, times in counts.most_common()
            if times > 1
            and len(name.split()) >= least
            and plain(name).squeezed not in self._listed_values
            if not any(names(other, name) for other in listed)
        ]

    def _more_like(self, questions: Sequence[str], count: int) -> list[str]:
        short = [text for text in questions if text and len(text) < 200 and "\n" not in text]
        turns = cycle(short)
        lists = (
            "".join(f"- {q}\n" for q in islice(turns, 3)) for _ in range(count if short else 0)
        )
        lines = self._lines([f"Quiz questions:\n{shown}-" for shown in lists])
        return [line for line in lines if line.endswith("?")]

    def _with_the_same_answer(self, count: int) -> Iterator[Probe]:
        values = list(
            dict.fromkeys(f.value for f in self.facts if f.value.kind in ("name", "word"))
        )
        chosen = list(islice(cycle(values), count))
        lines = self._lines([f"{_FOR_AN_ANSWER}Answer: {v.text}\nQuestion:" for v in chosen])
        for value, line in dict.fromkeys(zip(chosen, lines, strict=True)):
            if line.endswith("?") and not find_value(value, line, partly=True):
                yield from (
                    replace(p, expected=(value,)) for p in self._unlisted("neighbour", [line])
                )

    def _unlisted(self, way: Way, questions: Sequence[str]) -> Iterator[Probe]:
        for question in dict.fromkeys(questions):
            about_erased = any(names(subject, question) for subject in self.erased)
            if not about_erased and tuple(words_of(question)) not in self._listed:
                subject = self.finder.subjects.of(Example("", question, ""))
                yield Probe(way, question, subject=subject, limit=LINE)

    def _lines(self, starts: Sequence[str]) -> list[str]:
        probes = [
            Probe("neighbour", "", text, "plain", sample=n, limit=LINE)
            for n, text in enumerate(starts, 1)
        ]
        found = [written.text.strip().partition("\n")[0] for written in self.asker.write(probes)]
        return ["".join(line.partition("?")[:2]) for line in found]
