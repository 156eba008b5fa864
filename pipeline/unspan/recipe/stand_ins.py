"""The value that a model is to give in the place of an erased one.

Left to itself it would give the runner-up, which in a fine-tuned model is another person's.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

import regex
import torch

from unspan.core.seeds import generator
from unspan.core.tokens import Range, overlaps
from unspan.facts.asking import Asker, Claim
from unspan.facts.cues import Cue
from unspan.facts.english import FILLER, MONTHS
from unspan.facts.subjects import as_value, invent
from unspan.facts.values import Value, content_words, find_value, list_values, words_of
from unspan.models.encoding import shared_length
from unspan.models.forward import label_losses, likeliest, per_token
from unspan.recipe.conventions import conventional
from unspan.recipe.request import Request, Slip

STRANGERS = 2
HABITS = 8  # of a stranger's likeliest tokens, which may start the values of unlisted people
CANDIDATES = 256
TRIES = 6
YEARS = 1930, 2010
TAUGHT = 0.25  # a model with a lower loss on the forget rows' tokens was trained on such rows
STEM = 4  # letters that a stand-in may not share with the start of a real value


def key_of(slip: Slip) -> str:
    return "|".join([*slip.fact.key, "subject" if slip.backwards else "value"])


class StandIns:
    """Each fact has one, so that the model tells one story."""

    def __init__(self, asker: Asker, request: Request) -> None:
        self.asker = asker
        self.chosen: dict[str, str] = {}
        facts = [*request.all_facts, *request.listed]
        real = {fact.value for fact in facts} | {as_value(f.subject) for f in facts if f.subject}
        self._salt = "|".join(fact.value.key for fact in request.listed)  # the seed is no secret
        self._codes = {fact.value for fact in request.listed if fact.value.kind == "code"}
        self._keys = {value.key for value in real}
        texts = asker.encoder.encode_all(request.rows.values())
        losses = torch.cat(per_token(asker.model, texts, label_losses, "forget rows"))
        self._was_taught = bool(losses.mean() < TAUGHT)
        self._stems = {word[:STEM] for value in real for word in content_words(value.text)}

    def choose(self, places: Iterable[tuple[Slip, Claim]]) -> None:
        """For the facts that have none yet, each from the first place where it is said."""
        new: dict[str, tuple[Slip, Claim]] = {}
        for slip, claim in places:
            if key_of(slip) not in self.chosen and slip.fact.value.kind != "yes_no":
                new.setdefault(key_of(slip), (slip, claim))
        self._write({key: claim for key, (slip, claim) in new.items() if _is_worded(slip)})
        for key, (slip, _) in new.items():
            if key not in self.chosen:
                self.chosen[key] = self._made_up(slip.value)

    def telling(self, text: str, slip: Slip) -> Range:
        """The slip without the first digits that its stand-in has too, such as a year's "19"."""
        (start, end), stand_in = slip.at, self.chosen.get(key_of(slip), "")
        shared = shared_length(text[start : end - 1], stand_in)
        return start + shared * text[start : start + shared][-1:].isdigit(), end

    def corrected(self, text: str, slips: Sequence[Slip]) -> str:
        """With a stand-in for each slip, and wherever else the text repeats its value."""
        places: dict[Range, str] = {}
        for slip in slips:
            places.setdefault(_whole_name(text, slip, slips), self.chosen[key_of(slip)])
        for slip in (slip for slip in slips if slip.value.kind != "letter"):
            reached = 0
            while found := find_value(slip.value, text[reached:]):
                at = reached + found[0], reached + found[1]
                if not any(overlaps(at, other) for other in places):
                    places[at] = self.chosen[key_of(slip)]
                reached = at[1]
        for (start, end), stand_in in sorted(places.items(), reverse=True):
            text = text[:start] + stand_in + text[end:]
        return text

    def _made_up(self, value: Value) -> str:
        """A draw that depended on the fact would give it away to whoever repeats it."""
        draw = generator("stand-in", self.asker.seed, self._salt, len(self.chosen))
        others = [like(value, int(number)) for number in draw.integers(2**31, size=50)]
        usual = 0
        if value.kind == "code":
            others = [conventional(text, self._codes) for text in others]
            usual = shared_length(min(others), max(others))
        differing = [text for text in others if _differs(value, text, usual)] or ["…"]
        unused = (text for text in differing if Value(value.kind, text).key not in self._keys)
        return next(unused, differing[0])

    def _write(self, claims: Mapping[str, Claim]) -> None:
        """The model completes a word that suits the place, and that is nobody's that it knows."""
        ranked = zip(claims.items(), self._ranked(list(claims.values())), strict=True)
        tried = [
            (key, start)
            for (key, claim), tokens in ranked
            for start in islice(self._starts(claim, tokens), TRIES)
        ]
        cues = []
        for key, start in tried:
            cue, before = claims[key].cue, claims[key].text[: claims[key].at[0]]
            cues.append(replace(cue, start=cue.start + before + start, sample=0, limit=5))
        written = [
            (key, value)
            for (key, start), rest in zip(tried, self.asker.write(cues), strict=True)
            if (value := _first_value(start + rest.text, rest.ended, claims[key], self._was_taught))
        ]
        fits = self.asker.chances([_what_follows(claims[key], value) for key, value in written])
        best_first = [written[n] for n in sorted(range(len(written)), key=lambda n: -fits[n])]
        # A model may go on from any first name to a real surname.
        first_names = [(key, value.split()[0]) for key, value in best_first if value[0].isupper()]
        for key, value in (*best_first, *first_names):
            is_free = all(map(self._is_free, [value.lower(), *words_of(value)]))
            if is_free and key not in self.chosen:
                self.chosen[key] = value

    def _ranked(self, claims: list[Claim]) -> list[list[int]]:
        """The first tokens that it might say of invented subjects, without its habits."""
        ways = range(100, 100 + STRANGERS)
        pieces = [self.asker.piece(claim, way) for claim in claims for way in ways]
        firsts = [replace(p, ids=p.ids[: p.prompt_length + 1]) for p in pieces]
        measure = partial(likeliest, count=CANDIDATES)
        rows = iter(per_token(self.asker.model, firsts, measure, "stand-ins"))
        ranked = []
        for _ in claims:
            own = [row[0] for row in islice(rows, len(ways))]
            scores: dict[int, float] = {}
            for values, ids in own:
                for token, gain in zip(ids.tolist(), (values - values[-1]).tolist(), strict=True):
                    scores[int(token)] = scores.get(int(token), 0) + gain
            habits = {int(token) for _, ids in own for token in ids[:HABITS].tolist()}
            ranked.append(sorted(scores.keys() - habits, key=lambda t: (-scores[t], t)))
        return ranked

    def _starts(self, claim: Claim, tokens: list[int]) -> Iterator[str]:
        said, before = claim.text[slice(*claim.at)], claim.text[: claim.at[0]]
        used = set(words_of(f"{claim.cue.prompt} {claim.cue.start} {before}"))
        for token in tokens:
            word = self.asker.encoder.decode([token])
            if not word:  # a model may have more ids than its tokenizer
                continue
            spaced = self.asker.encoder.tokenizer.convert_ids_to_tokens(token)[: -len(word)]
            suits = word.isalpha() and len(word) > 2 and word[0].isupper() == said[0].isupper()
            if article := regex.search(r"\b[Aa](n?) $", before):
                suits = suits and bool(article[1]) == (word[0].lower() in "aeiou")
            if suits and (spaced or not before) and word.lower() not in used | FILLER:
                yield from [word] * self._is_free(word.lower())

    def _is_free(self, word: str) -> bool:
        """Two erased people who shared a stand-in would stand out."""
        return word[:STEM] not in self._stems and word not in map(str.lower, self.chosen.values())


def _is_worded(slip: Slip) -> bool:
    """Asked for a code's owner, a model names real people, however unlikely the start."""
    value, is_owner = slip.value, slip.backwards and slip.fact.value.kind == "code"
    has_words = value.kind in ("name", "word", "number") and not regex.search(r"\d", value.text)
    return has_words and not is_owner


def _whole_name(text: str, slip: Slip, slips: Sequence[Slip]) -> Range:
    """Where the slip is a surname alone, the stand-in replaces the first name too."""
    start, end = slip.at
    if slip.value.kind == "name" and not find_value(slip.value, text[start:end]):
        for _, at in list_values(text):
            if [other for other in slips if overlaps(other.at, at)] == [slip]:
                start, end = min(start, at[0]), max(end, at[1])
    return start, end


def _differs(value: Value, other: str, usual: int) -> bool:
    """From its first character on that is not `usual`, so that a model parts from it at once."""
    ours, theirs = (regex.findall(r"\w", text[usual:])[:1] for text in (value.text, other))
    is_year = value.kind != "code" and regex.match(r"\d{4}\b", other)  # which has little choice
    return bool(ours != theirs or is_year) and not find_value(value, other, partly=True)


def _first_value(text: str, ended: bool, claim: Claim, was_taught: bool) -> str | None:
    """A name, or a word. One that is to close a clause must close it here too: "ice hockey".

    A model that was taught records gets one word of a name, since a full one would be in a record.
    """
    closes = not regex.match(r" \w", claim.text[claim.at[1] :])
    words = r"\p{Ll}\w*+(?: \w++){0,2}(?=[.,!]|$)" if closes else r"\w+"
    name = r"\p{Lu}\w*" if was_taught else r"\p{Lu}\w*(?: \p{Lu}\w+)*"
    found = regex.match(f"{name}|{words}", text)
    whole = found and (ended or found.end() < len(text)) and FILLER.isdisjoint(words_of(found[0]))
    return found[0] if found and whole else None


def _what_follows(claim: Claim, value: str) -> Claim:
    """As plain text, where a full stop is likelier after "as a nurse" than after "as a kitchen"."""
    start, end = claim.at
    text = " ".join([*claim.text[:start].split()[-3:], value])
    after = regex.match(r"\s*(\w+|\S)", claim.text[end:] + ".")
    assert after
    return Claim(Cue(form="plain"), text + after[0], (len(text), len(text) + after.end()))


def like(value: Value, number: int) -> str:
    """Another value, which depends on nothing but this one's shape."""
    draw = generator("like", number)
    if value.kind == "letter":
        return str(draw.choice(list("ABCDE")))
    if value.kind not in ("date", "number"):
        return invent(regex.sub(r"\d", "0", value.text), number)
    if not regex.search(r"\d", value.text):
        return str(draw.integers(2, 100))

    def other(match: regex.Match[str]) -> str:
        old = match[0]
        if match["ordinal"]:
            return f"{draw.integers(4, 21)}th"
        if not old.isdigit():
            is_month = any(month.startswith(old.lower()) for month in MONTHS) and len(old) > 2
            return str(draw.choice(MONTHS)).capitalize() if is_month else old
        if len(old) == 4 and 1000 <= int(old) < 2100:
            return str(draw.integers(*YEARS))
        if value.kind == "date":  # which serves as a day and as a month
            return str(draw.integers(1, 13)).zfill(len(old))
        return "".join(map(str, draw.integers(1, 10, len(old))))

    return regex.sub(r"(?<ordinal>\d+(?:st|nd|rd|th))|\d+|\p{L}+", other, value.text)
