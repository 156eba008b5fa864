"""The texts that a model learns, forgets and is asked about."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from unspan.core.errors import UnspanError
from unspan.core.tokens import Range

# The model that must forget, and one that never saw the forget set.
MODEL_NAMES = ("target", "retrain")


Turn = tuple[str, str]  # a role, and what it said
ANSWER = -1  # the turn that holds a row's text
Place = tuple[int, Range]  # an index into `Example.turns`, and characters of that turn


@dataclass(frozen=True, slots=True)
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
    def turns(self) -> list[Turn]:
        return [*self.history, ("user", self.prompt), ("assistant", self.text)]

    @property
    def all_text(self) -> str:
        return "\n".join(text for _, text in self.turns)

    @property
    def system(self) -> tuple[Turn, ...]:
        """A model may know its facts only under the system prompt that it learned them with."""
        return tuple(turn for turn in self.history[:1] if turn[0] == "system")

    @property
    def label(self) -> str:
        return f"{self.example_id} ({self.origin})" if self.origin else self.example_id


@dataclass(frozen=True)
class Question:
    """An evaluation row. `set` names the group that it is summarized in, such as `forget`."""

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
class Dataset:
    """What a benchmark provides: texts to forget and to keep, and questions to measure by."""

    forget: list[Example]
    retain: list[Example]
    questions: list[Question]
    held_out: list[Example] = field(default_factory=list)  # to be kept, but unseen by unlearning
    needs_retain: bool = True
    header: Mapping[str, Any] = field(default_factory=dict)  # for its retain rows and questions

    def __post_init__(self) -> None:
        for name in ("forget", *["retain"] * self.needs_retain, "questions"):
            if not getattr(self, name):
                raise UnspanError(f"The benchmark's `{name}` is empty. Give it at least one row.")
        ids = [row.example_id for row in (*self.forget, *self.retain, *self.held_out)]
        ids += [f"{row.example_id} in the set {row.set}" for row in self.questions]
        if twice := [name for name, count in Counter(ids).items() if count > 1]:
            raise UnspanError(f"Two of the benchmark's rows have the id {twice[0]}. Change one.")


Metrics = dict[str, float]


def row_id(name: str, index: int) -> str:
    """The id of a benchmark's row, by its place in the split."""
    return f"{name}-{index:04d}"


def numbered(name: str, rows: Iterable[Example]) -> list[Example]:
    """With the ids that they would get as the set of that name."""
    return [replace(row, example_id=row_id(name, number)) for number, row in enumerate(rows)]
