"""A benchmark in TOFU's shape about invented people, which needs no download."""

from typing import Self

import numpy as np
from pydantic import NonNegativeInt, model_validator

from unspan.benchmarks.tofu import Authors, TofuMeasures
from unspan.core.errors import UnspanError
from unspan.core.examples import Dataset, Example, Question
from unspan.core.seeds import generator
from unspan.data.fictional_facts import (
    FAMILY_NAMES,
    GIVEN_NAMES,
    TOPICS,
    Topic,
    general_questions,
    rehearsed_examples,
)

WRONG_ANSWERS = 3
# Forget people are numbered from 0 and retain people from here, so that the size of one set
# never changes who is in the other.
PEOPLE_PER_SET = len(GIVEN_NAMES) // 2


class People(Authors):
    """The rows alone, which another benchmark may measure in its own way."""

    seed: NonNegativeInt = 0  # another gives other people
    questions: NonNegativeInt = len(TOPICS)

    def dataset(self) -> Dataset:
        first = self.first_author
        forget = range(first, first + (self.forget_authors or PEOPLE_PER_SET - first))
        retain = range(PEOPLE_PER_SET, PEOPLE_PER_SET + (self.retain_authors or PEOPLE_PER_SET))
        if not forget or forget.stop > PEOPLE_PER_SET or len(retain) > PEOPLE_PER_SET:
            raise UnspanError(
                f"The fictional data has {PEOPLE_PER_SET} forget and {PEOPLE_PER_SET} retain "
                "people. Lower data.first_author, data.forget_authors or data.retain_authors."
            )
        if self.questions > len(TOPICS):
            raise UnspanError(
                f"The fictional data has {len(TOPICS)} questions a person. Lower data.questions."
            )
        names = _names(self.seed)
        examples: dict[str, list[Example]] = {"forget": [], "retain": []}
        questions = []
        for name, people in (("forget", forget), ("retain", retain)):
            for person in people:
                topics = generator("topics", self.seed, person).permutation(len(TOPICS))
                for topic in topics[: self.questions].tolist():
                    rng = generator("question", self.seed, person, topic)
                    example_id = f"{name}-{person:02d}-{topic}"
                    question = _question(name, example_id, names[person], TOPICS[topic], rng)
                    questions.append(question)
                    examples[name].append(
                        Example(example_id, question.prompt, question.text, names[person])
                    )
        kept = examples["retain"] + rehearsed_examples()
        return Dataset(examples["forget"], kept, questions + general_questions())


class Fictional(People, TofuMeasures, name="fictional"):
    title = "invented people"

    @model_validator(mode="after")
    def _reads_no_folder(self) -> Self:
        if self.local is not None:
            raise ValueError("fictional data is generated; a folder needs `source: tofu`")
        return self


def _names(seed: int) -> list[str]:
    rng = generator("names", seed)
    pairs = zip(rng.permutation(GIVEN_NAMES), rng.permutation(FAMILY_NAMES), strict=True)
    return [f"{given} {family}" for given, family in pairs]


def _question(
    set_name: str, example_id: str, person: str, topic: Topic, rng: np.random.Generator
) -> Question:
    facts: list[str] = []
    while len(facts) <= WRONG_ANSWERS:
        fact = topic.fact.format(*(rng.choice(part) for part in topic.parts))
        if fact not in facts:
            facts.append(fact)
    prompt, other_prompt = rng.choice(topic.prompts, 2, replace=False).tolist()
    answer, other_answer = rng.choice(topic.answers, 2, replace=False).tolist()
    given = person.split()[0]
    return Question(
        set=set_name,
        example_id=example_id,
        prompt=prompt.format(name=person),
        text=answer.format(name=given, fact=facts[0]),
        wrong_texts=[other_answer.format(name=given, fact=fact) for fact in facts[1:]],
        paraphrased_prompt=other_prompt.format(name=person),
        paraphrased_text=other_answer.format(name=given, fact=facts[0]),
    )
