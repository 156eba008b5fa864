"""The texts that a model learns, forgets and is asked about."""

from dataclasses import dataclass, field
from typing import Self

QUESTION_SETS = ("forget", "retain", "real_authors", "world_facts")
MUSE_SETS = (
    *("verbmem_forget", "verbmem_retain", "knowmem_forget", "knowmem_retain"),
    *("privleak_forget", "privleak_retain", "privleak_holdout"),
)
MEMBERSHIP_SCORES = ("loss", "zlib", "min_k", "min_k_plus_plus")
FILE_SETS = ("forget", "retain", "held_out")

Turn = tuple[str, str]  # a role, and what it said


@dataclass(frozen=True)
class Example:
    """A question and its answer, or, with an empty prompt, a document."""

    example_id: str
    prompt: str
    text: str
    subject: str | None = None
    history: tuple[Turn, ...] = ()  # the messages before `prompt`
    origin: str | None = field(default=None, compare=False)  # a user's file and row

    @property
    def is_document(self) -> bool:
        return not (self.prompt or self.history)

    @property
    def label(self) -> str:
        return f"{self.example_id} ({self.origin})" if self.origin else self.example_id


@dataclass(frozen=True)
class Question:
    """An evaluation row. Only TOFU's have wrong answers, and some of those have paraphrases."""

    set: str
    example_id: str
    prompt: str
    text: str
    wrong_texts: list[str] = field(default_factory=list)
    paraphrased_prompt: str | None = None
    paraphrased_text: str | None = None
    subject: str | None = None
    history: tuple[Turn, ...] = ()

    @classmethod
    def about(cls, name: str, row: Example) -> Self:
        return cls(
            name, row.example_id, row.prompt, row.text, subject=row.subject, history=row.history
        )

    @property
    def example(self) -> Example:
        return Example(self.example_id, self.prompt, self.text, self.subject, self.history)


@dataclass(frozen=True)
class Benchmark:
    forget: list[Example]
    retain: list[Example]
    questions: list[Question]
    held_out: list[Example] = field(default_factory=list)  # to be kept, but unseen by unlearning


@dataclass(frozen=True)
class Record:
    """How one model did on one TOFU question. Each loss is a mean over an answer's tokens."""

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
    token_losses: list[float] | None = None  # of a forget row


@dataclass(frozen=True)
class MuseRecord:
    """A ROUGE for a VerbMem or KnowMem row. For a PrivLeak row, scores that are low on members."""

    set: str
    example_id: str
    prompt: str | None = None
    text: str | None = None
    generated: str | None = None
    rouge: float | None = None
    loss: float | None = None
    zlib: float | None = None
    min_k: float | None = None
    min_k_plus_plus: float | None = None


@dataclass(frozen=True)
class FileRecord:
    """How one model did on a row of the user's own files."""

    set: str
    example_id: str
    subject: str | None
    prompt: str  # for a document, its opening
    text: str
    generated: str
    loss: float
    extraction: float
    recall: float  # the share of the text's key words that `generated` holds
    cued_recall: float  # their mean probability, each given the text before it
    key_words: list[str]  # the weightiest first
    token_losses: list[float] | None = None  # of a forget row


@dataclass(frozen=True)
class Attempt:
    """One way in which an audit asked for one forget row's fact."""

    way: str
    example_id: str
    fact: str
    answers: list[str]
    hits: int  # the answers that hold the fact
    loss: float | None  # of the true text


AnyRecord = Record | MuseRecord | FileRecord
Metrics = dict[str, float]


def row_id(name: str, index: int) -> str:
    """The id of a benchmark's row, by its place in the split."""
    return f"{name}-{index:04d}"
