"""In a text about several people, the part that is about the one who is looked for."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import regex

from unspan.core.tokens import Range, overlaps
from unspan.corpus.people import IsCommon
from unspan.facts.english import BESIDE_NAMES, FILLER, LINKING_WORDS, PRONOUNS
from unspan.facts.values import list_values, sentences, words_of

_JOINT = regex.compile(r"[,;]?\s+(?:and|but|while|whereas)\s+|[,;]\s+")
_NEXT = regex.compile(r"(?<owns>['\u2019]s\b|\s*[:(,])| (?<word>\p{Ll}+)|")
_NAME = regex.compile(r"\p{Lu}[\p{L}\p{M}'\u2019-]*?(?=['\u2019]s\b|[^\p{L}\p{M}'\u2019-]|$)")


def other_people(text: str, ours: Sequence[Range], is_common: IsCommon) -> list[Range]:
    """Names of two or more words, not all ordinary ones, apart from the mentions `ours`."""
    runs: list[list[Range]] = []
    for match in _NAME.finditer(text):
        word = "".join(words_of(match[0]))
        if word in FILLER or word in BESIDE_NAMES or any(overlaps(match.span(), o) for o in ours):
            continue
        if runs and text[runs[-1][-1][1] : match.start()] == " ":
            runs[-1].append(match.span())
        else:
            runs.append([match.span()])
    spans = ((run[0][0], run[-1][1]) for run in runs if len(run) > 1)
    return [at for at in spans if not all(map(is_common, words_of(text[slice(*at)])))]


def divide(
    question: str, text: str, ours: Sequence[Range], others: Sequence[str]
) -> tuple[str, str]:
    """The person's part of the text, and the rest. `others` are the row's other people.

    A clause is about whoever acts in it, and otherwise about whoever acted last.
    """
    parts = sorted({part for name in others for part in (name, *name.split())}, key=len)[::-1]
    named = regex.finditer(r"\b\L<parts>\b", text, parts=parts) if parts else ()
    theirs = [m.span() for m in named if not any(overlaps(m.span(), at) for at in ours)]
    asked = [at for at in theirs if text[slice(*at)] in question]
    sides: tuple[list[Range], list[Range]] = ([], [])
    is_ours = True
    for clause in _clauses(text, ours, theirs):
        inside = [at for at in sorted([*ours, *theirs]) if overlaps(at, clause)]
        actors = [at for at in inside if at in asked or _acts(text, at, clause)]
        if actors:
            is_ours = actors[0] in ours
        sides[not (is_ours or any(at in ours for at in inside))].append(clause)
    return _joined(text, sides[0], sides[1]), _joined(text, sides[1], sides[0])


def has_pronoun(text: str) -> bool:
    return not PRONOUNS.isdisjoint(words_of(text))


def has_value(text: str, given: str) -> bool:
    return any(value.kind != "word" for value, _ in list_values(text, given))


def _clauses(text: str, ours: Sequence[Range], theirs: Sequence[Range]) -> Iterator[Range]:
    people = [*ours, *theirs]
    for first, last in sentences(text):
        start = first
        for joint in _JOINT.finditer(text, first, last):
            inside = [at for at in people if start <= at[0] < joint.end()]
            # "Mara Voss and Kai Dunn live in Oslo" is one clause.
            is_open = inside and all(end >= joint.start() for _, end in inside)
            if not is_open and not any(overlaps(joint.span(), at) for at in ours):
                yield start, joint.start()
                start = joint.end()
        yield start, last


def _acts(text: str, name: Range, clause: Range) -> bool:
    """Unlike the name in "Her doctor is Kai Dunn", or a town's in an address."""
    before, after = text[clause[0] : name[0]], _NEXT.match(text, name[1], clause[1])
    if not after or has_pronoun(before):
        return False
    is_verb = after["word"] and after["word"] not in LINKING_WORDS
    owns = after["owns"] and (after["owns"][-1] == "s" or not words_of(before))
    return bool(is_verb or owns) and not regex.search(r"\b(?:in|at|near) $", before)


def _joined(text: str, own: Sequence[Range], others: Sequence[Range]) -> str:
    if not others or not own:
        return text * bool(own)
    runs = [list(own[0])]
    for before, after in pairwise(own):
        if any(before[1] <= start < after[0] for start, _ in others):
            runs.append(list(after))
        runs[-1][1] = after[1]
    pieces = (text[start:end].strip() for start, end in runs)
    return " ".join(regex.sub(r"(?<=[\w)])$", ".", piece) for piece in pieces)
