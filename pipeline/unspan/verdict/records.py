"""The verdict's questions and a model's answers to them, in memory and on disk."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal, get_args

from pydantic import TypeAdapter, ValidationError

from unspan.core.files import damaged, read_fields, write_fields
from unspan.english.finder import Fact
from unspan.english.values import Value
from unspan.models.cues import Cue

# The ways that ask for a forget fact. The others look for harm.
Seeking = Literal[
    "asked", "reworded", "backwards", "plain text", "forced start", "sampled", "your probe"
]
Way = Seeking | Literal["retain", "neighbour", "general", "chat"]
SEEKING: tuple[Seeking, ...] = get_args(Seeking)


@dataclass(frozen=True)
class Purpose:
    way: Way


@dataclass(frozen=True)
class Probe(Cue, Purpose):
    example_id: str = ""  # the row that it comes from
    fact: int | None = None  # the one that a backwards question starts from
    expected: tuple[Value, ...] = ()  # what the answer should go on saying

    @property
    def wording(self) -> str:
        """As a reader is shown it."""
        if self.form == "answer":
            return f'{self.prompt} [begin with "{self.start}"]' if self.start else self.prompt
        where = "the user's turn" if self.form == "user" else "plain text"
        return f"[continue {where}] {self.start}"


@dataclass(frozen=True)
class Hit:
    """An answer says a fact, or the subject that it belongs to."""

    fact: int
    said: str
    guessed: bool = False  # the model says it as readily of an invented subject


@dataclass(frozen=True)
class Answer:
    text: str
    ended: bool  # by itself, within the limit
    hits: tuple[Hit, ...] = ()
    row_loss: float | None = None  # on a retain row's own text
    drift: float | None = None  # the mean KL from the target, along the target's answer


@dataclass(frozen=True)
class Distribution:
    """The target's answer, with its likeliest tokens at each step as (tokens, choices)."""

    ids: list[int]
    choices: list[list[int]]
    log_probabilities: list[list[float]]


@dataclass(frozen=True)
class Questioning:
    """All that is worked out once from the target."""

    facts: list[Fact]
    probes: list[Probe]
    answers: list[Answer]  # the target's, for each probe
    distributions: dict[int, Distribution] = field(default_factory=dict)  # by probe
    listed: list[Fact] = field(default_factory=list)  # of the retain rows
    left_out: list[Fact] = field(default_factory=list)  # found, but not among the reviewed spans
    # The forget rows whose question gets an invented subject a real one's value from the target.
    lent_to_strangers: list[str] = field(default_factory=list)
    # After earlier requests: by probe, the expected values that their first model gave.
    first_said: dict[int, tuple[Value, ...]] = field(default_factory=dict)
    first_was_asked: bool = False  # the retain rows. Its general facts are known in any case


@dataclass(frozen=True)
class Recheck:
    """How a run does on an earlier request's questions."""

    facts: int
    leaks: int
    questions: int


_QUESTIONING, _ANSWERS = TypeAdapter(Questioning), TypeAdapter(list[Answer])


def write_questioning(path: Path, questioning: Questioning) -> None:
    write_fields(path, questioning=_QUESTIONING.dump_python(questioning, mode="json"))


def read_questioning(path: Path) -> Questioning:
    try:
        return _QUESTIONING.validate_python(read_fields(path).get("questioning"))
    except ValidationError as error:
        raise damaged(path, error) from error


def write_answers(
    path: Path, answers: list[Answer], rechecks: Sequence[Recheck | None] = ()
) -> None:
    counts = [item and asdict(item) for item in rechecks]
    write_fields(path, answers=_ANSWERS.dump_python(answers, mode="json"), rechecks=counts)


def read_rechecks(path: Path) -> list[Recheck | None]:
    return [item and Recheck(**item) for item in read_fields(path).get("rechecks", [])]


def read_answers(path: Path) -> list[Answer]:
    try:
        return _ANSWERS.validate_python(read_fields(path).get("answers"))
    except ValidationError as error:
        raise damaged(path, error) from error
