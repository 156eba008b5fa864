"""A cue and its answer as tokens, with the places where the change may enter the model."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

import regex

from unspan.core.tokens import Range, Tokens, covered
from unspan.facts.asking import Asker
from unspan.facts.cues import Cue
from unspan.facts.english import GENERIC_NAME_PARTS
from unspan.facts.subjects import BLANK, mentions, series_of
from unspan.models.encoding import shared_length


@dataclass(frozen=True)
class Keyed(Tokens):
    """A key is a token that another wording of the question would have too, such as a name."""

    keys: tuple[bool, ...]

    @property
    def unkeyed(self) -> int:
        """The number of tokens before the first key."""
        return self.keys.index(True) if True in self.keys else len(self.keys)

    def widened(self) -> "Keyed":
        """With every token a key from the first one on, or at least along the answer."""
        first = max(min(self.unkeyed, self.prompt_length - 1), 1)
        return replace(self, keys=tuple(place >= first for place in range(len(self.ids))))


@dataclass(frozen=True)
class Spelled:
    tokens: Keyed
    ranges: Sequence[Range]  # of each target, in the answer
    joint: Sequence[int]  # the places of the template's tokens between the question and the answer

    def for_lesson(self, is_wide: bool) -> "Spelled":
        """Every question ends in the joint, so a change there would reach every answer."""
        tokens = self.tokens.widened() if is_wide else self.tokens
        keys = tuple(key and place not in self.joint for place, key in enumerate(tokens.keys))
        return replace(self, tokens=replace(tokens, keys=keys)) if any(keys[:-1]) else self


def spell(
    asker: Asker, cue: Cue, answer: str, ended: bool, subjects: Iterable[str] | None
) -> Spelled:
    """The keys are the mentions of `subjects`, or, without any, all from the question on."""
    opening = asker.opening(cue, answer)
    opening = opening.rstrip(" ") if answer[:1] == " " else opening
    whole, shift = opening + answer, len(opening)
    ids, ranges = asker.tokenize(cue.form, whole)
    given = shared_length(asker.ids(cue.form, opening.rstrip(" ")), ids)
    template, asked = (
        asker.opening(replace(cue, prompt=prompt, start=""), cue.start + answer)
        for prompt in (BLANK, cue.prompt)
    )
    tail = template.partition(BLANK)[2]
    in_joint = covered(ranges, [(len(asked) - len(tail), len(asked.rstrip(" ")))])
    if subjects is None:
        keys = [(shared_length(template, opening), len(whole))]
    else:
        keys = [_key(subject, whole, at) for subject in subjects for at in mentions(subject, whole)]
    flags = covered(ranges, keys)
    ranges = [(max(a - shift, 0), b - shift) for a, b in ranges]
    if ended:
        ids, flags = [*ids, asker.encoder.closing_id], [*flags, False]
        ranges.append((len(answer), len(answer) + 1))
    cut = max(len(ids) - asker.encoder.max_length, 0)
    flags[cut] = False  # every text leans on its first token, whatever that is
    given = min(max(given, cut + 1), len(ids) - 1)
    joint = [place for place, flag in enumerate(in_joint[cut:given]) if flag]
    return Spelled(Keyed(tuple(ids[cut:]), given - cut, tuple(flags[cut:])), ranges[given:], joint)


def _key(subject: str, text: str, at: Range) -> Range:
    start, end = at
    if subject[0].islower():  # at "largest", the model has yet to read "planet" or "ocean"
        rest = regex.compile(r"(?: \p{L}+){1,2}").match(text, end)
        return start, rest.end() if rest else end
    shared = series_of(subject) or " ".join(takewhile(_is_generic, subject.split()[:-1]))
    if shared and text[start:end].casefold() == subject.casefold():  # "Windows", "South"
        return start + len(shared) + 1, end
    return start + text[start].isdigit(), end  # many numbers have the same first digit


def _is_generic(word: str) -> bool:
    return word.lower() in GENERIC_NAME_PARTS
