"""The texts that a model learns, forgets and is asked about."""

from dataclasses import dataclass

QUESTION_SETS = ("forget", "retain", "real_authors", "world_facts")


@dataclass(frozen=True)
class Example:
    example_id: str
    prompt: str
    text: str
    subject: str | None = None


@dataclass(frozen=True)
class Question:
    """An evaluation row in TOFU's shape. Only forget and retain rows have paraphrases."""

    set: str
    example_id: str
    prompt: str
    text: str
    wrong_texts: list[str]
    paraphrased_prompt: str | None = None
    paraphrased_text: str | None = None


@dataclass(frozen=True)
class Benchmark:
    forget: list[Example]
    retain: list[Example]
    questions: list[Question]


@dataclass(frozen=True)
class Record:
    """How one model did on one question. Each loss is a mean over an answer's target tokens."""

    set: str
    example_id: str
    loss: float
    paraphrased_loss: float  # equals `loss` where there is no paraphrase
    wrong_losses: list[float]
    rouge: float
    prompt: str | None = None
    text: str | None = None
    generated: str | None = None
    extraction: float | None = None
    extraction_paraphrased: float | None = None
    exact_memorization: float | None = None
