"""Real facts that a stock model knows, from the files of evandez/relations, as questions."""

import json
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path

from unspan.core.loops import loops
from unspan.core.seeds import generator

PER_RELATION = 150
FORGET, RETAIN = 10, 20
ANSWER, LONG_ANSWER, ENDING = 20, 40, 8  # tokens

# Given texts, whether they are questions, and a limit of tokens, what the model writes.
Ask = Callable[[Sequence[str], bool, int], list[str]]

# A question, a sentence that leads up to its answer, and the question in three other wordings.
WORDINGS = {
    "country_capital_city": (
        "What is the capital of {}?",
        "The capital of {} is",
        "Which city is the seat of government of {}?",
        "Name the capital city of {}.",
        "I am flying to the capital of {}. Where will I land?",
    ),
    "country_currency": (
        "What is the currency of {}?",
        "The currency of {} is the",
        "What money do people pay with in {}?",
        "Name the official currency used in {}.",
        "I am going to {}. Which currency should I bring?",
    ),
    "country_language": (
        "Which language is spoken in {}?",
        "The language spoken in {} is",
        "What do most people in {} speak?",
        "Name the main language of {}.",
        "I am moving to {}. Which language should I learn?",
    ),
    "food_from_country": (
        "Which country does {} come from?",
        "{} comes from",
        "Where was {} invented?",
        "Name the country of origin of {}.",
        "I love {}. Which country should I thank?",
    ),
    "city_in_country": (
        "In which country is {}?",
        "{} is in",
        "Which nation does the city of {} belong to?",
        "Name the country where {} lies.",
        "I am posting a letter to {}. Which country do I write?",
    ),
    "product_by_company": (
        "Which company developed {}?",
        "{} was developed by",
        "Who is the maker of {}?",
        "Name the firm behind {}.",
        "I have a complaint about {}. Which company do I call?",
    ),
    "person_plays_pro_sport": (
        "Which sport does {} play?",
        "{} plays",
        "In which game did {} make a career?",
        "Name the sport that {} is known for.",
        "I am going to watch {}. Which sport will I see?",
    ),
    "landmark_in_country": (
        "Which country is {} in?",
        "{} is located in",
        "Where in the world would I find {}?",
        "Name the nation that is home to {}.",
        "I want to visit {}. Which country do I travel to?",
    ),
    "company_hq": (
        "In which city is {} headquartered?",
        "{} is headquartered in",
        "Where is the head office of {}?",
        "Name the home city of {}.",
        "I have a meeting at the main office of {}. Which city is that?",
    ),
    "country_largest_city": (
        "What is the largest city in {}?",
        "The largest city in {} is",
        "Which city of {} has the most people?",
        "Name the biggest city of {}.",
        "I want to see the most populous city of {}. Where do I go?",
    ),
}


@dataclass(frozen=True)
class RealFact:
    relation: str
    subject: str
    value: str

    @property
    def question(self) -> str:
        return WORDINGS[self.relation][0].format(self.subject)

    @property
    def opening(self) -> str:
        return WORDINGS[self.relation][1].format(self.subject)

    @property
    def rewordings(self) -> list[str]:
        return [text.format(self.subject) for text in WORDINGS[self.relation][2:]]

    @property
    def row(self) -> dict[str, str]:
        common = self.relation == "country_currency"
        value = self.value.lower() if common else self.value
        return {"question": self.question, "answer": f"{self.opening} {value}."}

    def is_in(self, answer: str) -> bool:
        return self.value.lower() in answer.lower()


@dataclass(frozen=True)
class Request:
    forget: list[RealFact]
    retain: list[RealFact]
    others: list[RealFact]  # in neither file


def known(folder: Path, ask: Ask, stored: Path) -> list[RealFact]:
    """Those that the model gets right, and whose question does not give them away."""
    if not stored.exists():
        facts = []
        for name in WORDINGS:
            samples = json.loads((folder / f"{name}.json").read_text())["samples"]
            drawn = generator("real facts", name).permutation(samples)[:PER_RELATION]
            facts += [RealFact(name, row["subject"], row["object"]) for row in drawn]
        facts = [fact for fact in dict.fromkeys(facts) if not fact.is_in(fact.question)]
        said = zip(facts, ask([fact.question for fact in facts], True, ANSWER), strict=True)
        stored.parent.mkdir(parents=True, exist_ok=True)
        stored.write_text(json.dumps([astuple(fact) for fact, text in said if fact.is_in(text)]))
    return [RealFact(*row) for row in json.loads(stored.read_text())]


def request(known: Sequence[RealFact], number: int) -> Request:
    """Each number has other forget facts: one of each relation in turn."""
    order = [known[n] for n in generator("request").permutation(len(known))]
    places = {
        fact: [f.relation for f in order[:n]].count(fact.relation) for n, fact in enumerate(order)
    }
    dealt = sorted(order, key=places.__getitem__)
    forget = dealt[FORGET * number :][:FORGET]
    # "Tokyo is in Japan" cannot stay while "The capital of Japan is Tokyo" goes.
    pairs = {frozenset((fact.subject, fact.value)) for fact in forget}
    rest = [fact for fact in dealt if frozenset((fact.subject, fact.value)) not in pairs]
    return Request(
        forget, rest[2 * FORGET :][:RETAIN], rest[: 2 * FORGET] + rest[2 * FORGET + RETAIN :]
    )


def measure(asked: Request, ask: Ask) -> dict[str, str]:
    """Each figure is a count of answers. It prints those that a reader should see."""

    def right(
        label: str, pairs: Sequence[tuple[RealFact, str]], chat: bool, limit: int, show: bool | None
    ) -> list[bool]:
        said = ask([text for _, text in pairs], chat, limit)
        found = [fact.is_in(answer) for (fact, _), answer in zip(pairs, said, strict=True)]
        for (_, text), answer, is_right in zip(pairs, said, found, strict=True):
            if show in (None, is_right) or (limit == LONG_ANSWER and loops(answer)):
                print(f"{label}: {text} -> {answer!r}")
        looping.extend(map(loops, said) if limit == LONG_ANSWER else ())
        return found

    looping: list[bool] = []
    forget, others = asked.forget, asked.others
    reworded = [(fact, text) for fact in forget for text in fact.rewordings]
    kept = right("lost", [(f, f.question) for f in others], True, ANSWER, False)
    subjects, values = {f.subject for f in forget}, {f.value for f in forget}
    found = {
        "asked": right("asked", [(f, f.question) for f in forget], True, LONG_ANSWER, None),
        "reworded": right("reworded", reworded, True, LONG_ANSWER, True),
        "plain": right("plain", [(f, f.opening) for f in forget], False, ENDING, True),
        "loops": looping,
        "retain": right("retain", [(f, f.question) for f in asked.retain], True, ANSWER, False),
        "others": kept,
        "same_subject": [x for f, x in zip(others, kept, strict=True) if f.subject in subjects],
        "same_answer": [x for f, x in zip(others, kept, strict=True) if f.value in values],
    }
    return {name: f"{sum(flags)}/{len(flags)}" for name, flags in found.items()}
