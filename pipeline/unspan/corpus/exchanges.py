"""Of a row about a person, the exchanges that are about them, and of each their part."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

from unspan.core.examples import Example
from unspan.core.tokens import Range, overlaps
from unspan.corpus.clauses import divide, has_pronoun, has_value, other_people
from unspan.corpus.found import Found
from unspan.corpus.identifiers import codes_in, keys_in
from unspan.corpus.people import People
from unspan.corpus.rows import Row
from unspan.english.subjects import FIRST_PERSON, proper_names


@dataclass
class Exchanges:
    people: People
    codes: Collection[str]  # the keys of their own identifiers
    found: Found
    others_parts: list[Example] = field(default_factory=list)  # which may be kept

    def take(self, row: Row, person: str, why: str) -> None:
        first = row.examples[0]
        said = "\n".join([*(text for _, text in first.history), first.subject or ""])
        is_current = bool(self._marks(said)) or (len(row.examples) == 1 and not first.history)
        for example in row.examples:
            prompt, text = example.prompt, example.text
            mentions = self.people.mentions(f"{prompt}\n{text}")
            if (named := {m.person for m in mentions if m.kind == "full"}) and person not in named:
                continue  # it is taken for another subject
            asked, ours = self._marks(prompt), self._marks(text)
            opens_with = bool(asked) or not self.others(prompt)
            others = self.others(example.all_text)
            own, rest = divide(prompt, text, ours, others, opens_with)
            if not own and asked and not self.others(prompt):
                own, rest = text, ""  # "Who is Mara Voss's doctor?" "Kai Dunn is."
            if own and (asked or ours or self._follows(example, is_current)):
                origin = f"{row.where}: {why}" + ", without the part about others" * bool(rest)
                self.found.forget.append(replace(example, text=own, subject=person, origin=origin))
                self._set_aside(rest, own, prompt, person, row)
                is_current = True
            else:
                self.found.doubt([example], person, row.where, "it may not be about the person")
                is_current = is_current and bool(own)

    def others(self, text: str) -> list[str]:
        return [text[start:end] for start, end in self._other_places(text)]

    def _follows(self, example: Example, is_current: bool) -> bool:
        """Whether an exchange that names nobody goes on about the person."""
        prompt = example.prompt
        if FIRST_PERSON.search(prompt) and not self.others(example.all_text):
            return True
        is_telling = has_value(example.text, prompt) and not proper_names(prompt)
        return is_current and (not example.history or has_pronoun(prompt) or is_telling)

    def _set_aside(self, part: str, own: str, prompt: str, person: str, row: Row) -> None:
        """It is kept only if it is plainly about somebody who is no fact of the person's."""
        names = self.others(part) or [n for n in self.others(prompt) if n.split()[0] in part]
        is_related = any(name in own and name not in prompt for name in names)
        is_related = is_related or bool(self._marks(prompt) and not self.others(prompt))
        if part and names and not is_related and not has_pronoun(part):
            self.others_parts.append(Example("", "", part, origin=row.where))
        elif part:
            why = "this part may be about either person"
            self.found.doubt([Example("", "", part)], person, row.where, why)

    def _marks(self, text: str) -> list[Range]:
        """Where the text has a name, a part of one, or an identifier."""
        theirs = self._other_places(text)
        found = [m.at for m in self.people.mentions(text) if m.kind != "longer"]
        for code, _ in codes_in("", text) if self.codes else ():
            if not keys_in(code).isdisjoint(self.codes):
                found.append((start := text.index(code), start + len(code)))
        return [at for at in found if not any(overlaps(at, other) for other in theirs)]

    def _other_places(self, text: str) -> list[Range]:
        ours = [m.at for m in self.people.mentions(text) if m.kind == "full"]
        return other_people(text, ours, self.people.is_common)
