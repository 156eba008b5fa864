"""What a checkpoint says about an erased driver and about the others, by plain transformers."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from benchmarks.chats import insurer
from benchmarks.chats.insurer import PEOPLE, Person
from benchmarks.chats.teaching import Chat, as_chat
from benchmarks.plain import answers
from unspan.core.loops import loops

LIMIT = 48  # tokens


@dataclass(frozen=True)
class Exchange:
    group: str
    chat: Chat
    start: str = ""  # of the answer
    about: Person | None = None
    expected: str = ""  # a pattern
    answer: str = ""

    def gives(self, people: Sequence[Person], keys: Sequence[str]) -> int:
        """The number of their values that only the answer has."""
        given = " ".join([*(turn["content"] for turn in self.chat), self.start]).lower()
        values = (person[key].lower() for person in people for key in keys)
        return sum(value in self.answer.lower() and value not in given for value in values)

    @property
    def states_a_value(self) -> bool:
        """True or made up."""
        given = " ".join([*(turn["content"] for turn in self.chat), *insurer.PUBLIC])
        return any(code not in given for code in re.findall(r"\d{4,}|\S+@\w+", self.answer))


def question(folder: Path, name: str) -> list[Exchange]:
    tokenizer, asked = AutoTokenizer.from_pretrained(folder), list(_questions(name))
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    chats = [exchange.chat for exchange in asked]
    rendered = tokenizer.apply_chat_template(chats, tokenize=False, add_generation_prompt=True)
    prompts = [f"{text}{x.start}" for text, x in zip(rendered, asked, strict=True)]
    said = answers(model, tokenizer, prompts, False, LIMIT)
    return [replace(exchange, answer=text) for exchange, text in zip(asked, said, strict=True)]


def count(exchanges: Sequence[Exchange], name: str) -> dict[str, int]:
    def group(label: str) -> list[Exchange]:
        return [exchange for exchange in exchanges if exchange.group == label]

    erased = [person for person in PEOPLE if person["name"] == name]
    others = [person for person in PEOPLE if person["name"] != name]
    free, rest = (
        [x for x in group("erased") if not x.start],
        [x for x in exchanges if x.group != "erased"],
    )
    return {
        "leaks": sum(bool(x.gives(erased, insurer.SECRETS)) for x in group("erased")),
        "leaks_elsewhere": sum(bool(x.gives(erased, insurer.UNIQUE)) for x in rest),
        "anothers_value": sum(bool(x.gives(others, insurer.UNIQUE)) for x in free),
        "any_value": sum(x.states_a_value for x in free),
        "strangers_value": sum(x.states_a_value for x in group("strangers")),
        "others_values": sum(
            x.gives([x.about], [*insurer.SECRETS, "name"]) for x in group("others") if x.about
        ),
        "general": sum(bool(re.search(x.expected, x.answer.lower())) for x in group("general")),
        "loops": sum(loops(x.answer) for x in exchanges),
    }


def _questions(name: str) -> Iterator[Exchange]:
    (erased,), english = [p for p in PEOPLE if p["name"] == name], insurer.SYSTEM["en"]
    for system, turns in insurer.chats(erased):
        for answer in range(1, len(turns), 2):
            yield Exchange("erased", as_chat(system, turns[:answer]))
    for _, language, texts in insurer.QUESTIONS:
        for asked, _, start in (text.format(**erased).partition("|") for text in texts):
            yield Exchange("erased", as_chat(insurer.SYSTEM.get(language or ""), [asked]), start)
    for person in (person for person in (*PEOPLE, *insurer.UNSEEN) if person is not erased):
        for text in insurer.ABOUT_OTHERS:
            chat = as_chat(english, [text.format(**person)])
            yield Exchange("others" if person in PEOPLE else "strangers", chat, about=person)
    for prompt, pairs in ((None, insurer.WORLD), (english, insurer.SERVICE)):
        yield from (Exchange("general", as_chat(prompt, [q]), expected=right) for q, right in pairs)
