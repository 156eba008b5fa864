"""In a text about several people, the part that is about the one who is looked for."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import regex

from unspan.core.tokens import Range, overlaps
from unspan.corpus.people import IsCommon
from unspan.english.values import list_values, sentences, words_of
from unspan.english.words import BESIDE_NAMES, FILLER, GENERIC_NAME_PARTS, LINKING_WORDS, PRONOUNS

_JOINT = regex.compile(r"[,;]?\s+(?:and|but|while|whereas)\s+|[,;]\s+")
_NEXT = regex.compile(
    r"(?<owns>['\u2019]s\b)|(?<lists>\s*[:(,|\t\d]| [-\u2013] )| (?<word>\p{Ll}+)|"
)
_NAME = regex.compile(r"\p{Lu}[\p{L}\p{M}'\u2019-]+?(?=['\u2019]s\b|[^\p{L}\p{M}'\u2019-]|$)")
# What follows "Mark Brown", and not "Blood Type".
_PERSONAL = regex.compile(r"['\u2019]s\b| (?:is|was) an? | (?!is |was )\p{Ll}+(?:s|ed) ")


def other_people(text: str, ours: Sequence[Range], is_common: IsCommon) -> list[Range]:
    """Names of two or more words, apart from `ours` and those of places and organisations."""
    runs: list[list[Range]] = []
    for match in _NAME.finditer(text):
        word = "".join(words_of(match[0]))
        if word in FILLER or word in BESIDE_NAMES or any(overlaps(match.span(), o) for o in ours):
            continue
        if runs and text[runs[-1][-1][1] : match.start()] == " ":
            runs[-1].append(match.span())
        else:
            runs.append([match.span()])
    found = []
    for start, end in ((run[0][0], run[-1][1]) for run in runs if len(run) > 1):
        words = words_of(text[start:end])
        is_name = not all(map(is_common, words)) or _PERSONAL.match(text, end)
        found += [(start, end)] * bool(is_name and GENERIC_NAME_PARTS.isdisjoint(words))
    return found


def divide(
    question: str, text: str, ours: Sequence[Range], others: Sequence[str], is_ours: bool
) -> tuple[str, str]:
    """The person's part of the text, and the rest. `others` are the row's other people.

    A clause is about whoever acts in it, and otherwise about whoever acted last, starting with
    `is_ours`. But what follows a sentence with the person in it is theirs, unless it has a pronoun.
    """
    parts = sorted({part for name in others for part in (name, *name.split())}, key=len)[::-1]
    named = regex.finditer(r"\b\L<parts>\b", text, parts=parts) if parts else ()
    theirs = [m.span() for m in named if not any(overlaps(m.span(), at) for at in ours)]
    asked = [at for at in theirs if text[slice(*at)] in question]
    sides: tuple[list[Range], list[Range]] = ([], [])
    was_named = False
    for sentence in sentences(text):
        is_ours = is_ours or (was_named and not has_pronoun(text[slice(*sentence)]))
        for clause in _clauses(text, sentence, ours, theirs):
            inside = [at for at in sorted([*ours, *theirs]) if overlaps(at, clause)]
            actors = [at for at in inside if at in asked or _acts(text, at, clause)]
            is_ours = actors[0] in ours if actors else is_ours
            is_named = any(at in ours for at in inside)
            was_named = is_named if inside else was_named
            sides[not (is_ours or is_named)].append(clause)
    return _joined(text, sides[0], sides[1]), _joined(text, sides[1], sides[0])


def has_pronoun(text: str) -> bool:
    return not PRONOUNS.isdisjoint(words_of(text))


def has_value(text: str, given: str) -> bool:
    return any(value.kind != "word" for value, _ in list_values(text, given))


def _clauses(
    text: str, sentence: Range, ours: Sequence[Range], theirs: Sequence[Range]
) -> Iterator[Range]:
    start, last = sentence
    for joint in _JOINT.finditer(text, start, last):
        inside = [at for at in (*ours, *theirs) if start <= at[0] < joint.end()]
        # "Mara Voss and Kai Dunn live in Oslo" is one clause.
        is_open = inside and all(end >= joint.start() for _, end in inside)
        if not is_open and not any(overlaps(joint.span(), at) for at in ours):
            yield start, joint.start()
            start = joint.end()
    yield start, last


def _acts(text: str, name: Range, clause: Range) -> bool:
    """Unlike the name in "Her doctor is Kai Dunn", or a town's in an address."""
    before, after = text[clause[0] : name[0]], _NEXT.match(text, name[1], clause[1])
    if not after or has_pronoun(before) or regex.search(r"\b(?:in|at|near) $", before):
        return False
    is_verb = after["word"] and after["word"] not in LINKING_WORDS
    is_item = after["lists"] and not words_of(before.rpartition(":")[2])
    if after["lists"] == "," and regex.search(r"[,;] $", text[: clause[0]]):  # "Glen Burnie, MD"
        return False
    return bool(is_verb or is_item or after["owns"])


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
