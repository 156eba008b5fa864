"""Two passes over a corpus: one for the names, and one for identifiers and for rows to keep."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from unspan.core.examples import Example
from unspan.core.tokens import Range
from unspan.corpus.alike import MostAlike
from unspan.corpus.clauses import divide, has_pronoun, has_value, other_people
from unspan.corpus.identifiers import codes_in, key_of, keys_in
from unspan.corpus.people import IsCommon, Mention, People
from unspan.corpus.rows import Row
from unspan.facts.erased import Erased
from unspan.facts.subjects import FIRST_PERSON, proper_names

RETAIN_ROWS = 200
MOST_HELD = 1000  # doubtful rows, and rows with one identifier


@dataclass
class Found:
    """Each example's `origin` says where it stood, and why it is here."""

    forget: list[Example] = field(default_factory=list)
    retain: list[Example] = field(default_factory=list)
    doubtful: list[Example] = field(default_factory=list)  # in neither of those
    more_doubtful: int = 0
    longer_names: Counter[str] = field(default_factory=Counter)  # and their numbers of rows
    erased: int = 0  # rows that were left out, for they are about somebody who was erased earlier

    def doubt(self, rows: Iterable[Example], subject: str, where: str, why: str) -> None:
        for row in rows:
            if len(self.doubtful) < MOST_HELD:
                self.doubtful.append(replace(row, subject=subject, origin=f"{where}: {why}"))
            else:
                self.more_doubtful += 1


@dataclass
class _Code:
    text: str
    person: str
    own: int = 0  # rows that present it as the person's
    others: int = 0  # rows that have it, and name somebody else instead
    rows: list[Row] = field(default_factory=list)  # that have it and lack the name


class EarlierPeople:
    """Those who were erased, as far as some rows tell their names and identifiers."""

    def __init__(self, erased: Erased, is_common: IsCommon) -> None:
        self._erased, self._is_common = erased, is_common
        self._names: set[str] = set()
        self._codes: set[str] = set()
        self._people: People | None = None

    def learn(self, row: Row) -> None:
        if names := self._erased.among(row.words):
            self._names.update(names)
            self._codes.update(key_of(code) for code, is_own in codes_in("", row.text) if is_own)
            for example in row.examples:
                codes = codes_in(example.prompt, example.text)
                self._codes.update(key_of(code) for code, is_own in codes if is_own)

    def are_in(self, row: Row) -> bool:
        """Once every row has been learned from. A doubt counts too."""
        self._people = people = self._people or People(self._names, self._is_common)
        named = people.may_be_in(row.words) and people.mentions(row.text)
        return bool(named or (self._codes and self._codes & keys_in(row.text)))


class Search:
    def __init__(self, people: People, erased: Erased) -> None:
        self._people, self._earlier = people, EarlierPeople(erased, people.is_common)
        self._found = Found()
        self._codes: dict[str, _Code] = {}
        self._others_parts: list[Example] = []

    def run(self, corpus: Iterable[Row], retain_rows: int = RETAIN_ROWS) -> Found:
        found, named = self._found, []
        for row in corpus:
            self._earlier.learn(row)
            if self._named_in(row):
                named.append(row)
        for row in named:  # a later row may have shown a name to be a longer one
            for person in self._named_in(row):
                self._take(row, person, "by the name")
        self._collect_codes()
        alike = MostAlike(found.forget or [Example("", "", "")], retain_rows)
        for row in corpus:
            if self._is_others(row):
                self._offer(alike, row)
        for code in self._codes.values():
            self._take_by(code, alike)
        for part in self._others_parts:
            self._offer(alike, Row.of(str(part.origin), [part]))
        found.retain = alike.chosen()
        return found

    def _mentions(self, row: Row) -> list[Mention]:
        return self._people.mentions(row.text) if self._people.may_be_in(row.words) else []

    def _named_in(self, row: Row) -> list[str]:
        return list(dict.fromkeys(m.person for m in self._mentions(row) if m.kind == "full"))[:1]

    def _is_others(self, row: Row) -> bool:
        """If not, it is taken, doubtful, or held until its code's owner is clear."""
        mentions = self._mentions(row)
        if any(mention.kind == "full" for mention in mentions):
            return False
        if self._codes and (keys := self._codes.keys() & keys_in(row.text)):
            codes = [self._codes[key] for key in sorted(keys)]
            for code in codes:
                code.others += bool(self._others(row.text))
            if len((code := max(codes, key=lambda code: code.own)).rows) < MOST_HELD:
                code.rows.append(row)
            return False
        if unsure := next((mention for mention in mentions if mention.kind == "unsure"), None):
            why = f"it says only {row.text[slice(*unsure.at)]!r}"
            self._found.doubt(row.examples, unsure.person, row.where, why)
            return False
        if len(self._found.longer_names) < MOST_HELD:
            self._found.longer_names.update({row.text[slice(*m.at)] for m in mentions})
        return True

    def _offer(self, alike: MostAlike, row: Row) -> None:
        if self._earlier.are_in(row):
            self._found.erased += 1
            return
        for example in row.examples:
            alike.offer(replace(example, origin=row.where), set(row.words))

    def _collect_codes(self) -> None:
        for row in self._found.forget:
            # A question about two people may hold the other's code.
            asked = "" if self._others(row.prompt) else row.prompt
            for text, is_own in set(codes_in(asked, row.text)):
                code = self._codes.setdefault(key_of(text), _Code(text, str(row.subject)))
                code.own += is_own

    def _take_by(self, code: _Code, alike: MostAlike) -> None:
        is_own = code.own >= max(code.others, 1) and len(code.rows) < MOST_HELD
        for row in code.rows:
            if is_own:
                self._take(row, code.person, f"by {code.text}")
            elif self._others(row.text) and not self._mentions(row):
                self._offer(alike, row)
            else:
                why = f"it has {code.text}, which others may have too"
                self._found.doubt(row.examples, code.person, row.where, why)

    def _take(self, row: Row, person: str, why: str) -> None:
        """The exchanges that are about the person, and of each their part."""
        found, taken = self._found, len(self._found.forget)
        said = "\n".join(text for _, text in row.examples[0].history)
        is_current = len(row.examples) == 1 and not said
        is_current = is_current or bool(self._marks(f"{said}\n{row.examples[0].subject or ''}"))
        for example in row.examples:
            prompt, text = example.prompt, example.text
            about = next(iter(self._people.mentions(f"{prompt}\n{text}")), None)
            subject = about.person if about and about.kind == "full" else person
            is_about = (
                self._marks(prompt) or self._marks(text) or self._follows(example, is_current)
            )
            own, rest = divide(prompt, text, self._marks(text), self._others(example.all_text))
            if not own and not self._others(prompt) and self._marks(prompt):
                own, rest = text, ""  # "Who is Mara Voss's doctor?" "Kai Dunn is."
            if is_about and own:
                origin = f"{row.where}: {why}" + ", without the part about others" * bool(rest)
                found.forget.append(replace(example, text=own, subject=subject, origin=origin))
                self._set_aside(rest, subject, row.where)
            elif has_value(text, prompt):
                found.doubt([example], subject, row.where, "it may be about somebody else")
            is_current = bool(is_about and own) or (is_current and bool(own))
        if len(found.forget) == taken and not any(
            str(example.origin).startswith(f"{row.where}:") for example in found.doubtful
        ):
            found.doubt(row.examples, person, row.where, "no answer in it is about the person")

    def _follows(self, example: Example, is_current: bool) -> bool:
        """Whether an exchange that names nobody goes on about the person."""
        prompt = example.prompt
        if not example.history or self._others(prompt):
            return is_current and not example.history
        if not (is_current or (FIRST_PERSON.search(prompt) and self._marks(example.all_text))):
            return False
        return has_pronoun(prompt) or (has_value(example.text, prompt) and not proper_names(prompt))

    def _set_aside(self, part: str, subject: str, where: str) -> None:
        if has_pronoun(part):
            why = "this part may be about either person"
            self._found.doubt([Example("", "", part)], subject, where, why)
        elif part:
            self._others_parts.append(Example("", "", part, origin=where))

    def _marks(self, text: str) -> list[Range]:
        """Where the text has a name, a part of one, or an identifier that is known by now."""
        names = [m.at for m in self._people.mentions(text) if m.kind != "longer"]
        return [*names, *self._code_places(text)]

    def _code_places(self, text: str) -> Iterator[Range]:
        for code, _ in codes_in("", text) if self._codes else ():
            if any(self._codes[key].own for key in self._codes.keys() & keys_in(code)):
                yield (start := max(text.find(code), 0)), start + len(code)

    def _others(self, text: str) -> Sequence[str]:
        ours = [m.at for m in self._people.mentions(text) if m.kind != "longer"]
        return [text[a:b] for a, b in other_people(text, ours, self._people.is_common)]
