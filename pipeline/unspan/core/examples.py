"""The texts that a model learns, forgets and is asked about."""

from dataclasses import dataclass, field

QUESTION_SETS = ("forget", "retain", "real_authors", "world_facts")
MUSE_SETS = (
    *("verbmem_forget", "verbmem_retain", "knowmem_forget", "knowmem_retain"),
    *("privleak_forget", "privleak_retain", "privleak_holdout"),
)
MEMBERSHIP_SCORES = ("loss", "zlib", "min_k", "min_k_plus_plus")


@dataclass(frozen=True)
class Example:
    """A question and its answer, or, with an empty prompt, a document."""

    example_id: str
    prompt: str
    text: str
    subject: str | None = None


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


@dataclass(frozen=True)
class Benchmark:
    forget: list[Example]
    retain: list[Example]
    questions: list[Question]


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


AnyRecord = Record | MuseRecord
Metrics = dict[str, float]


def row_id(name: str, index: int) -> str:
    """The id of a benchmark's row, by its place in the split."""
    return f"{name}-{index:04d}"
