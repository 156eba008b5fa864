"""A number or a date as its Excel format shows it, with English separators and month names."""

import re
from datetime import date, datetime, time
from decimal import ROUND_HALF_UP, Decimal

# The file leaves the order of these to the reader's region.
REGIONAL = {"mm-dd-yy": "yyyy-mm-dd", "m/d/yy h:mm": "yyyy-mm-dd hh:mm"}

_SYSTEM_DATE = re.compile(r"\[\$-(?:F800|x-sysdate)\]", re.IGNORECASE)
_SECTION = re.compile(r'(?:"[^"]*"|\\.|[^;])+')
_PIECE = re.compile(r'(?i)"[^"]*"|[\\_*].|\[[^]]*\]|AM/PM|y+|m+|d+|h+|s+|.')
_CONDITION = re.compile(r"\[<=(\d+)\]")  # as in the formats for phone numbers and ZIP codes
_ENGLISH = re.compile(r"(?i)\[\$-(?:[0-9a-f]*09|en-\w+|F400|x-systime)\]")
_PLAIN = " -+/:()$€£¥.,%"


def regional_as_iso(form: str) -> str | None:
    return "yyyy-mm-dd" if _SYSTEM_DATE.match(form) else REGIONAL.get(form)


def shown(value: float | date | time, form: str) -> str | None:
    """None for a format that it cannot follow."""
    if isinstance(value, date | time):
        return _moment(value, _SECTION.findall(regional_as_iso(form) or form)[0])
    if abs(value) >= 1e15:  # Excel keeps 15 digits
        return None
    number, sections = Decimal(f"{value:.15g}"), _SECTION.findall(form)
    if form in ("General", "@"):
        return f"{number:f}"
    if limit := _CONDITION.match(form):
        section = sections[0][limit.end() :] if number <= int(limit[1]) else sections[-1]
        return _number(number, section)
    if number < 0 and len(sections) > 1:
        return _number(-number, sections[1])
    return _number(number, sections[2] if not number and len(sections) > 2 else sections[0])


def _literal(piece: str) -> str | None:
    if piece[0] in '"\\':
        return piece.strip('"') if piece[0] == '"' else piece[1:]
    if piece[0] in "_*" or piece.lower() == "[red]":  # padding, or a colour
        return ""
    if currency := re.fullmatch(r"\[\$([^-]*)(?:-.*)?\]", piece):
        return currency[1]
    return piece if piece in _PLAIN else None


def _number(number: Decimal, form: str) -> str | None:
    pieces = _PIECE.findall(form)
    places = [n for n, piece in enumerate(pieces) if piece in "0#?"]
    texts = ["" if n in places else _literal(piece) for n, piece in enumerate(pieces)]
    if None in texts or (places and ("/" in pieces or pieces[places[-1] + 1 :][:1] == [","])):
        return None  # such as a fraction, an exponent, or a number in thousands
    point = pieces.index(".") if "." in pieces else len(pieces)
    before, after = [n for n in places if n < point], [n for n in places if n > point]
    scaled = abs(number) * 100 ** pieces.count("%")
    rounded = scaled.quantize(Decimal(10) ** -len(after), ROUND_HALF_UP)
    whole, _, part = f"{rounded:f}".partition(".")
    whole = whole.lstrip("0").zfill(sum(pieces[n] == "0" for n in before))
    part = part.rstrip("0").ljust(sum(pieces[n] == "0" for n in after), "0")
    for place, digit in zip(after, part, strict=False):
        texts[place] = digit
    commas = [n for n, piece in enumerate(pieces) if piece == "," and before and before[0] < n]
    for place in commas:
        texts[place] = ""
    if commas:
        texts[before[0]] = re.sub(r"\B(?=(\d{3})+$)", ",", whole)
    for place in () if commas else reversed(before):  # the first takes all that are left
        cut = 0 if place == before[0] else -1
        whole, texts[place] = whole[:cut], whole[cut:]
    text = "-" * (number < 0 and bool(rounded)) + "".join(map(str, texts)).strip()
    return None if whole and not before else text


def _moment(value: date | time, form: str) -> str | None:
    pieces = _PIECE.findall(form)
    units = [piece.lower() for piece in pieces if piece[0].lower() in "ymdhs"]
    has_names = any(unit.startswith(("mmm", "ddd")) for unit in units)
    is_foreign = any(p.startswith("[$-") and not _ENGLISH.match(p) for p in pieces)
    if has_names and is_foreign:
        return None
    hour = "%I" if "am/pm" in map(str.lower, pieces) else "%H"
    codes = {"yyyy": "%Y", "yy": "%y", "mmmm": "%B", "mmm": "%b", "dddd": "%A", "ddd": "%a"}
    codes |= {"am/pm": "%p", "mm": "%m", "dd": "%d", "hh": hour, "ss": "%S"}
    if isinstance(value, time):
        value = datetime.combine(date(1899, 12, 30), value)
    texts, seen = [], 0
    for piece in pieces:
        unit = piece.lower()
        code = codes.get(unit * 2 if unit in "mdhs" else unit)
        if unit in units:
            earlier, later, seen = units[:seen][-1:], units[seen + 1 :][:1], seen + 1
            is_minute = {*earlier} & {"h", "hh"} or {*later} & {"s", "ss"}
            code = "%M" if code == "%m" and is_minute else code
        text = value.strftime(code) if code else _literal(piece)
        texts.append(text.removeprefix("0") if text and code and len(unit) == 1 else text)
    return None if None in texts else "".join(map(str, texts)).strip()
