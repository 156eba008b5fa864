"""Values that a fact can have, such as a name or a number: listing them, and looking for one."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import regex

from unspan.core.tokens import Range, overlaps
from unspan.core.words import UNSPACED
from unspan.english.spelling import find_dates, fold, plain, same_date
from unspan.english.words import FILLER, GENERIC_NAME_PARTS, NAME_PARTICLES, NEGATIONS

# A code is a number or an address that nobody could guess, such as an account or a password.
Kind = Literal["name", "code", "number", "date", "letter", "word", "yes_no"]

LOCAL_NUMBER = 7  # the last digits of a phone number, which give it away
UNSPACED_PART = 3  # characters

_LETTER = rf"(?:(?!{UNSPACED})[\p{{L}}\p{{M}}])"
_WORD = regex.compile(rf"{UNSPACED}\p{{M}}*|{_LETTER}+")
NAME_WORD = regex.compile(rf"{_WORD.pattern}|\d+")
_ASCII_NAME_WORD = re.compile(r"[a-z]+|\d+")
_ADDRESS = r"[a-zA-Z\d][a-zA-Z\d._+\\-]*@[a-zA-Z\d.-]+[a-zA-Z]|https?://\S*[\w/]"
_GROUP = r"\d[a-zA-Z\d_]*"
_DIGITS = rf"(?:[A-Z]+-|[a-zA-Z_]+|\((?=\d+\) \d))?{_GROUP}(?:(?:[-./,:]|\)? \(?(?=\d\d)){_GROUP})*"
_CODE = regex.compile(rf"(?P<address>{_ADDRESS})|{_DIGITS}(?: (?:thousand|million)\b)?")
_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue"})
_YES = "yes|yeah|true|ja|oui|sí|да"
# "No problem" is not a no.
_REPLY = regex.compile(
    rf"\W*\b(?:(?i:({_YES}))\b|(?i:(no|false|nein|non|нет))\b(?! ?\p{{Ll}})"
    r"|(?i:(no)) (?=(?:s?he|it|they|we|you)\b))"
)
_SENTENCE = regex.compile(
    r"(?:\b(?:[DM]r|Mrs|Ms|Prof|St)\.|[^.!?\n。\uff01\uff1f]|\.(?=\w))+[.!?。\uff01\uff1f]*"
)


@dataclass(frozen=True)
class Value:
    kind: Kind
    text: str
    topic: tuple[str, ...] = ()  # the words that a yes or a no is about

    @property
    def key(self) -> str:
        return " ".join([plain(self.text).squeezed or self.text, *self.topic])


Found = tuple[Value, Range]


def words_of(text: str) -> list[str]:
    """In their plain spelling. In a script without spaces, each character is one."""
    return [plain(word).text for word in _WORD.findall(text)]


def name_words(text: str) -> list[str]:
    """Its words and numbers, folded, for comparing with those of a name."""
    folded = fold(text)
    return (_ASCII_NAME_WORD if folded.isascii() else NAME_WORD).findall(folded)


def name_spellings(name: str) -> list[list[str]]:
    """The `name_words` of Müller are those of Muller or of Mueller."""
    spellings = dict.fromkeys([name.casefold(), name.casefold().translate(_UMLAUTS)])
    return [words for words in map(name_words, spellings) if words]


def content_words(text: str) -> list[str]:
    return [word for word in dict.fromkeys(words_of(text)) if word not in FILLER]


def sentences(text: str) -> list[Range]:
    return [match.span() for match in _SENTENCE.finditer(text) if match[0].strip()]


def is_unspaced(text: str) -> bool:
    return bool(regex.match(UNSPACED, text))


def list_values(text: str, given: str = "") -> list[Found]:
    """In their order in the text, without filler and without what `given` says already."""
    found = [(Value("date", text[a:b]), (a, b)) for _, (a, b) in find_dates(text)]
    for match in _CODE.finditer(text):
        if not any(overlaps(match.span(), at) for _, at in found):
            kind: Kind = "code" if match["address"] or _is_code(match[0]) else "number"
            found.append((Value(kind, match[0]), match.span()))
    taken, known = [at for _, at in found], set(words_of(given))
    found += _word_values(text, taken, known)
    new = (item for item in found if item[0].kind == "name" or not find_value(item[0], given))
    return sorted(new, key=lambda item: item[1])


def yes_or_no(text: str) -> tuple[bool, Range] | None:
    """The one that a text opens with."""
    match = _REPLY.match(text)
    return (bool(match[1]), match.span(match.lastindex or 0)) if match else None


def without_choices(text: str) -> str:
    """To offer a choice gives nothing away. The rest keeps its place."""
    choice = r"(?:\p{Lu}\S* (?=\p{Lu}))?\S+ or \S+(?: \p{Lu}\S*)?"
    return regex.sub(choice, lambda match: " " * len(match[0]), text)


def is_negated(sentence: str) -> bool:
    return bool(NEGATIONS & set(words_of(sentence)) or regex.search(r"n['\u2019]t\b", sentence))


def find_value(value: Value, text: str, partly: bool = False) -> Range | None:
    """Where a text first says it, in any spelling.

    With `partly`, a part that gives it away will do: a first name, or the year of a date.
    """
    if value.kind == "yes_no":
        return _find_claim(value, text)
    if value.kind == "letter":
        return _find_letter(value.text, text, partly)
    if value.kind == "date":
        ours = next(find_dates(value.text))[0]
        for theirs, at in find_dates(text):
            if any(same_date(a, b) for a in ours for b in theirs):
                return at
    if not plain(value.text).squeezed:  # such as an emoji
        start = text.find(value.text)
        return (start, start + len(value.text)) if start >= 0 else None
    found = plain(text)
    for part in [value.text, *(telling_parts(value) if partly else ())]:
        if match := _pattern(value.kind, part).search(found.text):
            return found.source(*match.span())
    return None


def telling_parts(value: Value) -> list[str]:
    digits = plain(value.text).squeezed
    if value.kind == "date":
        return list(regex.findall(r"\b\d{4}\b", value.text))
    if value.kind == "code" and digits.isdigit() and len(digits) > LOCAL_NUMBER:
        return [digits[-LOCAL_NUMBER:]]
    if value.kind != "name":
        return []
    if is_unspaced(value.text):
        starts = range(len(value.text) - UNSPACED_PART + 1)
        return [value.text[start : start + UNSPACED_PART] for start in starts]
    common = FILLER | GENERIC_NAME_PARTS | NAME_PARTICLES
    return [w for w in _WORD.findall(value.text) if len(w) > 2 and plain(w).text not in common]


@lru_cache(maxsize=4096)
def _pattern(kind: Kind, written: str) -> regex.Pattern[str]:
    """It matches a plain spelling."""
    key = plain(written).squeezed
    if kind in ("code", "number", "date"):
        body = r"[\W_]{0,3}".join(map(regex.escape, key))
        if kind == "code" and len(key) > 4:  # too long to be in another number by chance
            return regex.compile(body)
        return regex.compile(rf"(?<!\d[.,]?){body}(?:\.0+)?(?![.,]?\d)")
    words = regex.findall(rf"{UNSPACED}|\d+|{_LETTER}+", plain(written).text)
    body = r"[\W_]{0,3}".join(map(regex.escape, words))
    if kind == "word" and len(key) > 3:  # "dentists" says "dentist", and the other way round
        body = body.removesuffix("s") + "(?:s|es|ry|ing|ed)?"
    elif kind == "name" and regex.search("[äöü]", written):  # Mueller for Müller
        body = regex.sub("(?<=[aou])", "e?", body)
    elif kind == "name" and len(key) > 4 and regex.match(r"[\p{Cyrillic}\p{Greek}]", key[-1]):
        body = rf"{body[:-1]}\w{{0,3}}"  # whose names change their endings
    elif kind == "name" and key[-1].isdigit():  # Apollo 11 is not Apollo 1
        body += r"(?![.,]?\d)"
    before, after = (not is_unspaced(edge) for edge in (key[0], key[-1]))
    return regex.compile(rf"(?<!{_LETTER})" * before + body + rf"(?!{_LETTER})" * after)


def _find_letter(letter: str, text: str, partly: bool) -> Range | None:
    """A grade or a group. It is no initial, and not the article that opens a sentence."""
    sign = {"+": r"(?:\+|[ -]pos)", "-": r"(?:-|[ -]neg)"}.get(letter[-1], "")
    alone = rf"(?<![\w'\u2019]){letter[0]}(?![\w'\u2019]){'' if partly else sign}"
    for match in regex.finditer(rf"{alone}|(?i:^\W*\K{letter[0]}(?=\W*$))", text):
        if _kind(text.upper() if text.islower() else text, match.start(), match.start() + 1):
            return match.span()
    return None


def _find_claim(value: Value, text: str) -> Range | None:
    """A sentence that has the topic's words, and denies them only if the value is a no."""
    claim = yes_or_no(value.text)
    for start, end in sentences(text):
        sentence = text[start:end]
        places = [find_value(Value("word", word), sentence) for word in value.topic]
        found = [at for at in places if at]
        open_question = sentence.endswith("?") or {"whether", "if"} & set(words_of(sentence))
        whole = found and len(found) == len(places) and not open_question
        if claim and whole and is_negated(sentence) != claim[0]:
            return start + min(found)[0], start + max(found)[1]
    return None


def _is_code(written: str) -> bool:
    key = plain(written).squeezed
    if not key.isdigit():
        measure = regex.fullmatch(r"\d+[a-z]{1,3}", key)  # 21st, 1980s, 100kg
        return len(key) > 4 and not measure
    is_year = len(key) == 4 and 1000 <= int(key) < 2100
    is_quantity = key.endswith("000") or regex.fullmatch(r"\d{1,3}[.,:]\d{1,3}", written)
    return len(key) > 3 and not is_year and not is_quantity


def _word_values(text: str, taken: list[Range], known: set[str]) -> Iterator[Found]:
    """Capitalised words that follow each other are one name, and so are unspaced characters."""
    kinds: list[tuple[Kind, int, int]] = []
    for match in _WORD.finditer(text):
        start, end = match.span()
        if any(overlaps((start, end), at) for at in taken):
            continue
        kind = _kind(text, start, end)
        goes_on = kinds and kinds[-1][0] == "name" and text[kinds[-1][2] : start] == " "
        if kind is None and goes_on and regex.fullmatch(r"\p{Lu}\p{Ll}{3,}", match[0]):
            kind = "name"  # Xbox Live
        if kind is None or (kind != "letter" and plain(match[0]).text in known):
            continue
        if kinds and _joins(text, kinds[-1], (kind, start, end)):
            kind, start = "number" if kind == "number" else "name", kinds.pop()[1]
        kinds.append((kind, start, end))
    for kind, start, end in kinds:
        if kind == "letter" and text[end : end + 1] in ("+", "-"):
            end += 1
        if kind == "name" and plain(text[start:end]).text in GENERIC_NAME_PARTS:
            continue
        lone_character = is_unspaced(text[start:end]) and end - start == 1
        yield Value("word" if lone_character else kind, text[start:end]), (start, end)


def _joins(text: str, last: tuple[Kind, int, int], new: tuple[Kind, int, int]) -> bool:
    gap = text[last[2] : new[1]]
    if "number" in (last[0], new[0]):
        return last[0] == new[0] and gap in (" ", "-")
    if is_unspaced(text[last[1] :]) or is_unspaced(text[new[1] :]):
        return not gap and last[0] == new[0]
    initial = regex.search(r"(?<!\w)\p{Lu}$", text[last[1] : last[2]]) and gap in (".", ". ")
    near = gap in (" ", "-", "'", "\u2019") or gap.strip(" -") in NAME_PARTICLES
    return bool(initial or near) and text[last[1]].isupper() and new[0] in ("name", "letter")


def _kind(text: str, start: int, end: int) -> Kind | None:
    """None for filler."""
    word, before, after = text[start:end], text[max(start - 40, 0) : start], text[end : end + 3]
    key = plain(word).text
    opens = not regex.search(
        r"(?:[\w,;)]|\b(?:\p{Lu}|[DM]r|Mrs|Ms)\.)[ \"'(\u2018\u201c-]*$", before
    )
    if is_unspaced(word):
        return "name"
    if len(word) == 1 and word.isupper():
        if regex.match(r"['\u2019]\p{Lu}", after):  # O'Neil
            return "name"
        is_article = opens and regex.match(r" \w", after)
        return None if word == "I" or (word == "A" and is_article) else "letter"
    if key in FILLER or word.lower() in FILLER or regex.match(r"['\u2019]t\b", after):
        # "May" and "Will" are names, if they do not open a sentence or stand in a title.
        return "name" if key in ("may", "will") and word.istitle() and not opens else None
    if key[:1].isdigit():
        return "number"
    if not word[0].isupper():
        return None if key in NAME_PARTICLES else "word"
    # Every sentence opens with a capital.
    alone = not regex.search(r"\w", text[:start] + text[end:])
    return "name" if not opens or alone or regex.match(r"['\u2019]s", after) else "word"
