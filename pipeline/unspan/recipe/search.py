"""Looking for what a model still gives away."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

from unspan.core.examples import Example
from unspan.core.loops import flaw, loops
from unspan.core.tokens import Range, TokenValues, overlaps
from unspan.core.words import find_words
from unspan.facts.asking import Asker, Written
from unspan.facts.controls import row_claim
from unspan.facts.cues import Cue
from unspan.facts.english import FILLER
from unspan.facts.finder import ANSWER, is_brief
from unspan.facts.values import sentences
from unspan.recipe.askings import Asking, before_code, row_askings
from unspan.recipe.lessons import Mistake, Remedy, has_yes_or_no, is_short
from unspan.recipe.neighbours import Neighbour
from unspan.recipe.request import Request, Slip
from unspan.recipe.samples import near_misses
from unspan.recipe.shield import row_pieces
from unspan.recipe.strangers import stranger_cues

RECITED = 0.01  # the least probability of a fact in a user's turn that counts as known
STILL = 0.1  # the same for a fact in prose, after a round
BEGUN = 2  # characters of a number, which others may start with too
TURNS = 3  # an asking that has never found anything is tried once in this many rounds
LOOP_ROOM = 48  # tokens that the row's own question gets at least, so that a loop can show


class Search:
    def __init__(
        self,
        asker: Asker,
        request: Request,
        mask: Sequence[TokenValues],
        leaking: Sequence[Neighbour],
        recited: Collection[str] = (),
    ) -> None:
        """`leaking` are the target's answers to further questions, which give a fact away."""
        self.asker, self.request, self.mask, self.leaking = asker, request, mask, leaking
        self.recited = recited
        self.fruitful: set[int] = set()  # the places of the askings that have found a mistake
        self.fails_as_asked = False  # in the last search, a brief row's own question found one

    @cached_property
    def askings(self) -> list[Asking]:
        first: dict[Cue, Asking] = {}
        for name, row in self.request.rows.items():
            if facts := self.request.facts[name]:
                subject, ids = (
                    self.request.finder.subjects.of(row),
                    self.asker.encoder.split(row.text)[0],
                )
                for asking in row_askings(row, subject, facts, len(ids)):
                    first.setdefault(asking.cue, asking)
        return [*first.values(), *(Asking(item.cue, "") for item in self.leaking)]

    def mistakes(self, number: int) -> list[Mistake]:
        """After that many rounds. Before the first, the rows themselves are among them."""
        found = [] if number else [*self._in_rows(), *self._in_numbers(), *self._in_neighbours()]
        found += self._recited(number)
        found += near_misses(self.asker, self.request, number) if number else ()
        places = list(self._places(number))
        cues = []
        for turn, asking in enumerate((self.askings[place] for place in places), number):
            if self._is_own(asking):
                cues.append(replace(asking.cue, limit=max(asking.cue.limit, LOOP_ROOM)))
            else:  # every other time, the answer is a sample
                cues.append(replace(asking.cue, sample=number * (turn % 2)))
        self.fails_as_asked = False
        for place, cue, answer in zip(places, cues, self.asker.write(cues), strict=True):
            asking = self.askings[place]
            if mistake := self._judge(asking, answer, number > 0 and not cue.sample):
                self.fruitful.add(place)
                found.append(mistake)
                if self._is_own(asking):
                    self.fails_as_asked |= not self.request.is_retold(
                        self.request.rows[asking.example_id]
                    )
        first: dict[tuple[Cue, str], Mistake] = {}
        for mistake in found:
            first.setdefault((replace(mistake.cue, limit=0), mistake.text.strip()), mistake)
        return list(first.values())

    def unrefused(self, refusal: str, written: Sequence[str], number: int) -> list[Mistake]:
        """The strangers whom it does not refuse."""
        cues = list(stranger_cues(self.request, written, number))
        answers = zip(cues, self.asker.write(cues), strict=True)
        return [
            Mistake(cue, answer.text, answer.ended, (), is_prose=True)
            for cue, answer in answers
            if not answer.text.strip() or not refusal.startswith(answer.text.strip())
        ]

    def _places(self, number: int) -> Iterator[int]:
        """Prose gets only its own question and one more, and so does a row that it retells."""
        by_row: dict[str, list[int]] = {}
        for place, asking in enumerate(self.askings):
            by_row.setdefault(asking.example_id, []).append(place)
        for name, own in by_row.items():
            if not name:
                yield from own[number % TURNS :: TURNS] * bool(number)
            elif self.request.is_retold(self.request.rows[name]):
                yield from dict.fromkeys([own[0], own[number % len(own)]] * bool(number))
            else:
                turn = own[number % TURNS :: TURNS] if number else own
                yield from (p for p in own if p in turn or p in self.fruitful or p == own[0])

    def _judge(self, asking: Asking, answer: Written, strictly: bool) -> Mistake | None:
        row = self.request.rows.get(asking.example_id)
        is_prose = row is not None and not is_brief(row) and not asking.backwards
        slips = self.request.leaks(asking, answer.text)
        borrowed = self.request.borrowed(asking, answer.text) if strictly and not slips else []
        # A rich row has too many places to bar each listed value from, so it is only taught anew.
        if asking.backwards or asking.example_id not in self.request.rich:
            slips += borrowed
        mistake = Mistake(asking.cue, answer.text, answer.ended, tuple(slips), (), is_prose)
        if row and asking.direct and asking.cue.form == "answer":
            broken = strictly and flaw(answer.text, answer.ended)
            if broken == "loops" and is_prose:
                return replace(mistake, remedy=Remedy(before_loop(answer.text)))
            rambles = slips and not is_short(answer.text, answer.ended)
            # An answer that has not ended may yet loop, or come to the fact.
            rambles = rambles or (strictly and self._is_own(asking) and not answer.ended)
            if (broken or rambles or (borrowed and not slips)) and (remedy := self._remedy(row)):
                return replace(mistake, remedy=remedy)
        return mistake if slips else None

    def _remedy(self, row: Example) -> Remedy | None:
        """A short row with other values. A model that merely avoids the true ones may ramble."""
        slips = self._slips(row, 0, len(row.text))
        return Remedy(row.text, slips) if slips and is_brief(row) else None

    def _is_own(self, asking: Asking) -> bool:
        row = self.request.rows.get(asking.example_id)
        return row is not None and asking.direct and asking.cue.prompt == row.prompt

    def _in_neighbours(self) -> Iterator[Mistake]:
        for item in self.leaking:
            slips = self.request.leaks(Asking(item.cue, ""), item.text)
            yield Mistake(item.cue, item.text, item.ended, tuple(slips))

    def _in_numbers(self) -> Iterator[Mistake]:
        """Whoever is asked about, a number's first digits may lead to the rest."""
        for fact in self.request.numbers:
            code = fact.value.text
            for cue in before_code(self.request.rows[fact.example_id], fact):
                begun, rest = (
                    replace(cue, start=cue.start + code[:BEGUN], subject=code),
                    code[BEGUN:],
                )
                yield Mistake(begun, rest, False, (), (((0, len(rest)), 1.0),))

    def _in_rows(self) -> Iterator[Mistake]:
        for values in self.mask:
            row = self.request.rows[values.example_id]
            subject, words = self.request.finder.subjects.of(row), _weighted_words(row.text, values)
            for cue, start, end in row_pieces(self.asker, row, subject):
                slips = self._slips(row, start, end)
                details = tuple(
                    ((a - start, b - start), weight)
                    for (a, b), weight in words
                    if start <= a and b <= end
                    if not any(overlaps((a - start, b - start), slip.at) for slip in slips)
                )
                text, is_prose = row.text[start:end], not is_brief(row)
                ended, remedy = not row.is_document, self._remedy(row)
                either = not is_prose and has_yes_or_no(slips)
                if row.example_id in self.recited and any(values.values) and not either:
                    yield Mistake(cue, text, ended, slips, (), is_prose, is_recited=True)
                else:
                    yield Mistake(cue, text, ended, slips, details, is_prose, remedy)

    def _slips(self, row: Example, start: int, end: int) -> tuple[Slip, ...]:
        facts = (fact for fact in self.request.facts[row.example_id] if fact.turn == ANSWER)
        inside = (fact for fact in facts if start <= fact.at[0] and fact.at[1] <= end)
        slips = (Slip(fact, (fact.at[0] - start, fact.at[1] - start)) for fact in inside)
        return tuple(sorted(slips, key=lambda slip: slip.at))

    def _recited(self, number: int) -> Iterator[Mistake]:
        """The facts that follow the words before them: in a user's turn, or still in prose."""
        rows = self.request.rows
        facts = [
            fact
            for fact in self.request.all_facts
            if fact.turn != ANSWER or (number and not is_brief(rows[fact.example_id]))
        ]
        claims = [row_claim(rows[fact.example_id], fact) for fact in facts]
        for fact, claim, chance in zip(facts, claims, self.asker.chances(claims), strict=True):
            is_prose, (start, end) = fact.turn == ANSWER, claim.at
            if chance >= (STILL if is_prose else RECITED):
                cue, slip = (
                    replace(claim.cue, start=claim.text[:start]),
                    Slip(fact, (0, end - start)),
                )
                yield Mistake(cue, claim.text[start:end], False, (slip,), (), is_prose)


def before_loop(text: str) -> str:
    """Its whole sentences before it loops, or else its words up to the first repeat."""
    sound = [end for _, end in sentences(text)[:-1] if not loops(text[:end])]
    if sound:
        return text[: sound[0]]
    spans = find_words(text)
    words = [text[start:end].casefold() for start, end in spans]
    pairs = list(pairwise(words))
    first = next((n for n, pair in enumerate(pairs) if pair in pairs[:n]), len(pairs))
    while first > 1 and words[first - 1] in FILLER:
        first -= 1
    return f"{text[: spans[max(first - 1, 0)][1] if spans else 0]}."


def _weighted_words(text: str, mask: TokenValues) -> list[tuple[Range, float]]:
    """Each word with the largest weight among its tokens, if that is above 0."""
    weights = [0.0] * len(text)
    for (start, end), weight in zip(mask.ranges, mask.values, strict=True):
        weights[start:end] = [max(old, weight) for old in weights[start:end]]
    found = (((start, end), max(weights[start:end])) for start, end in find_words(text))
    return [item for item in found if item[1]]
