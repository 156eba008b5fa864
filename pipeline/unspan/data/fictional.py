"""A benchmark in TOFU's shape about invented people, which needs no download."""

import numpy as np

from unspan.core.errors import UnspanError
from unspan.core.examples import Benchmark, Example, Question
from unspan.core.seeds import generator
from unspan.data.general_knowledge import general_questions, rehearsed_examples
from unspan.data.settings import AuthorSettings
from unspan.data.topics import FAMILY_NAMES, GIVEN_NAMES, TOPICS, Topic

WRONG_ANSWERS = 3
# Forget people are numbered from 0 and retain people from here, so that the size of one set
# never changes who is in the other.
PEOPLE_PER_SET = len(GIVEN_NAMES) // 2


def fictional_benchmark(settings: AuthorSettings) -> Benchmark:
    first = settings.first_author
    forget = range(first, first + (settings.forget_authors or PEOPLE_PER_SET - first))
    retain = range(PEOPLE_PER_SET, PEOPLE_PER_SET + (settings.retain_authors or PEOPLE_PER_SET))
    if not forget or forget.stop > PEOPLE_PER_SET or len(retain) > PEOPLE_PER_SET:
        raise UnspanError(
            f"The fictional data has {PEOPLE_PER_SET} forget and {PEOPLE_PER_SET} retain people. "
            "Lower data.first_author, data.forget_authors or data.retain_authors."
        )
    if settings.questions > len(TOPICS):
        raise UnspanError(
            f"The fictional data has {len(TOPICS)} questions a person. Lower data.questions."
        )
    names = _names(settings.seed)
    examples: dict[str, list[Example]] = {"forget": [], "retain": []}
    questions = []
    for name, people in (("forget", forget), ("retain", retain)):
        for person in people:
            topics = generator("topics", settings.seed, person).permutation(len(TOPICS))
            for topic in topics[: settings.questions].tolist():
                rng = generator("question", settings.seed, person, topic)
                example_id = f"{name}-{person:02d}-{topic}"
                question = _question(name, example_id, names[person], TOPICS[topic], rng)
                questions.append(question)
                examples[name].append(
                    Example(example_id, question.prompt, question.text, names[person])
                )
    kept = examples["retain"] + rehearsed_examples()
    return Benchmark(examples["forget"], kept, questions + general_questions())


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
