"""Who else could stand where a subject does: others to keep, and strangers."""

import warnings
from functools import cache
from unicodedata import name as unicode_name

import numpy as np
import regex
from faker import Faker
from faker.config import AVAILABLE_LOCALES

from unspan.core.words import UNSPACED
from unspan.facts.table import Fact
from unspan.facts.words import split_words
from unspan.models.asking import Asker
from unspan.models.cues import Cue
from unspan.recipe import constants
from unspan.recipe.request import Request

LISTING = 0.6  # the temperature. At 1, a small model lists nonsense


def counterparts(asker: Asker, request: Request) -> dict[str, list[str]]:
    """By each name and identifier, those of others."""
    found = _in_retain_rows(request) | _in_lists(asker, request.topics[: constants.QUESTIONS])
    return {value: sorted(others) for value, others in found.items() if others}


def _in_retain_rows(request: Request) -> dict[str, set[str]]:
    """For a person: what the retain rows have between the same words."""
    found: dict[str, set[str]] = {}
    named = (f for f in request.facts if f.role != "value" and f.subject in request.people)
    for pattern, fact in {_gap(request.text_of(fact), fact): fact for fact in named}.items():
        placed = regex.findall(pattern, request.retained_text, regex.MULTILINE)
        found.setdefault(fact.value, set()).update(o for o in placed if _is_like(fact.value, o))
    for others in found.values():  # one may have taken in the words before it
        others -= {o for o in others if any(o[w.start :] in others for w in split_words(o)[1:])}
    for value, others in found.items():
        if value != value.lower() and value.lower() in found:
            found[value.lower()].update(map(str.lower, others))
    return found


def _in_lists(asker: Asker, topics: list[str]) -> dict[str, set[str]]:
    """For any other subject: how the model goes on with a list that opens with it."""
    cues = [
        Cue(start=f"- {topic}\n-", form="plain", subject=topic, sample=n + 1, limit=constants.PROSE)
        for topic in topics
        for n in range(2 * constants.QUESTIONS // len(topics))
    ]
    found: dict[str, set[str]] = {}
    for cue, answer in zip(cues, asker.write(cues, temperature=LISTING), strict=True):
        items = (line.strip("- ") for line in answer.text.split("\n")[:-1])
        found.setdefault(cue.subject, set()).update(x for x in items if _is_like(cue.subject, x))
    return found


def _gap(text: str, fact: Fact) -> str:
    """A pattern for the word before, something of about that length, and what ends it."""
    start, end = fact.at
    first = max((word.start for word in split_words(text) if word.end <= start), default=0)
    rest = text[end:].partition("\n")[0]
    closing = regex.findall(rf"^ \w+|^{UNSPACED}|^\W{{,2}}", rest)[0]
    before = "^" * (not first) + regex.escape(text[first:start])
    after = regex.escape(closing) + "$" * (closing == rest)
    return rf"{before}(.{{{len(fact.value) // 2 or 1},{2 * len(fact.value)}}}?){after}"


def _is_like(value: str, other: str) -> bool:
    def shape(text: str) -> tuple[bool, ...]:
        return text[0].isupper(), any(map(str.isdigit, text)) and "@" not in text, "@" in text

    fits = 0 < len(split_words(other)) <= 2 * len(split_words(value))
    return fits and shape(value) == shape(other)


def stranger(like: str, draw: np.random.Generator) -> str:
    """Somebody who is in no row, from any country that writes in the same script."""
    makers = _makers().get(_script(like), _makers()["LATIN"])
    maker = makers[draw.integers(len(makers))]
    maker.seed_instance(int(draw.integers(2**32)))
    name = (" " * (" " in like or like.isascii())).join([maker.first_name(), maker.last_name()])
    return name.lower() if like.islower() else name


@cache
def _makers() -> dict[str, list[Faker]]:
    found: dict[str, list[Faker]] = {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # some locales are deprecated
        for locale in AVAILABLE_LOCALES:
            maker = Faker(locale, providers=["faker.providers.person"])
            maker.seed_instance(0)
            found.setdefault(_script(maker.last_name()), []).append(maker)
    return found


def _script(name: str) -> str:
    return unicode_name(name[0], "").partition(" ")[0]
