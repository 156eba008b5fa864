"""The passes over a corpus: one for the names, then one for identifiers and for rows to keep."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from unspan.corpus.alike import MostAlike
from unspan.corpus.earlier_people import EarlierPeople
from unspan.corpus.erased import Erased
from unspan.corpus.exchanges import Exchanges
from unspan.corpus.found import MOST_HELD, Found
from unspan.corpus.identifiers import codes_in, key_of, keys_in
from unspan.corpus.people import Mention, People
from unspan.corpus.rows import KEY, Row
from unspan.english.values import name_words

RETAIN_ROWS = 500
MOST_PASSES = 3  # for identifiers, since one may lead to a row that has another


@dataclass
class _Code:
    text: str
    person: str
    own: int = 0  # rows that present it as the person's


def search(corpus: Iterable[Row], people: People, erased: Erased, retain_rows: int) -> Found:
    earlier, named = EarlierPeople(erased, people.is_common), []
    for row in corpus:
        earlier.learn(row)
        named += [row] * bool(_named_in(people, row))
    codes = _Pass(people, earlier, {}, named).new_codes()
    for _ in range(MOST_PASSES):
        last = _Pass(people, earlier, codes, named)
        last.run(corpus, retain_rows)
        new = last.new_codes()
        if not any(code.own for code in new.values()):
            break
        codes = codes | new
    return last.found


def _mentions(people: People, text: str, words: Iterable[str]) -> list[Mention]:
    return people.mentions(text) if people.may_be_in(words) else []


def _named_in(people: People, row: Row) -> list[str]:
    mentions = _mentions(people, row.text, row.words)
    return list(dict.fromkeys(mention.person for mention in mentions if mention.kind == "full"))


class _Pass:
    def __init__(
        self,
        people: People,
        earlier: EarlierPeople,
        codes: Mapping[str, _Code],
        named: Sequence[Row],
    ) -> None:
        self._people, self._earlier, self._codes, self.found = people, earlier, codes, Found()
        self._exchanges = Exchanges(people, [key for key in codes if codes[key].own], self.found)
        self._held: dict[str, list[Row]] = {key: [] for key in codes}  # rows without the name
        for row in named:  # a later row may have shown a name to be a longer one
            for person in _named_in(people, row):
                self._exchanges.take(row, person, "by the name")

    def run(self, corpus: Iterable[Row], retain_rows: int) -> None:
        alike = MostAlike(self.found.forget, retain_rows)
        for row in filter(self._is_others, corpus):
            self._offer(alike, row)
        for key, rows in self._held.items():
            self._take_by(self._codes[key], rows, alike)
        for part in self._exchanges.others_parts:
            self._offer(alike, Row.of(str(part.origin), [part]))
        self.found.retain = alike.chosen()

    def new_codes(self) -> dict[str, _Code]:
        """In the forget rows. One beside another person's name may be theirs."""
        found: dict[str, _Code] = {}
        for row in self.found.forget:
            is_alone = not self._exchanges.others(row.text)
            asked = "" if self._exchanges.others(row.prompt) else row.prompt
            for text, is_own in dict(codes_in(asked, row.text)).items():
                code = found.setdefault(key_of(text), _Code(text, str(row.subject)))
                code.own += is_own and is_alone
        return {key: code for key, code in found.items() if key not in self._codes}

    def _is_others(self, row: Row) -> bool:
        """If not, it is taken, doubtful, or held until its code's owner is clear."""
        found, mentions = self.found, _mentions(self._people, row.text, row.words)
        if any(mention.kind == "full" for mention in mentions):
            return False
        if self._codes and (keys := self._codes.keys() & keys_in(row.text)):
            held = self._held[max(sorted(keys), key=lambda key: self._codes[key].own)]
            held += [row] * (len(held) < MOST_HELD)
            return False
        for mention in (mention for mention in mentions if mention.kind == "unsure"):
            why = f"it says {row.text[slice(*mention.at)]!r}"
            found.doubt(row.examples, mention.person, row.where, why)
            return False
        for column, cell in row.unused.items():
            for mention in _mentions(self._people, str(cell), name_words(str(cell))):
                if mention.kind == "full":
                    why = f"the name is in `{column}`, which could be {KEY}.columns.subject"
                    found.doubt(row.examples, mention.person, row.where, why)
                    return False
        if len(found.longer_names) < MOST_HELD:
            found.longer_names.update({row.text[slice(*m.at)] for m in mentions})
        return True

    def _offer(self, alike: MostAlike, row: Row) -> None:
        if self._earlier.are_in(row):
            self.found.erased += 1
            return
        for example in row.examples:
            alike.offer(replace(example, origin=row.where), set(row.words))

    def _take_by(self, code: _Code, rows: Sequence[Row], alike: MostAlike) -> None:
        others = [bool(self._exchanges.others(row.text)) for row in rows]
        is_own = code.own >= max(sum(others), 1) and len(rows) < MOST_HELD
        # It stood only in rows about several people, and rows about the others have it too.
        is_theirs = not code.own and any(others)
        for row, names_other in zip(rows, others, strict=True):
            is_named = bool(_mentions(self._people, row.text, row.words))
            if is_own and not names_other:
                self._exchanges.take(row, code.person, f"by {code.text}")
            elif (names_other or is_theirs) and not is_own and not is_named:
                self._offer(alike, row)
            else:
                why = f"it has {code.text}, which may be somebody else's too"
                self.found.doubt(row.examples, code.person, row.where, why)
