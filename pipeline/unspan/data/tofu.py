"""TOFU, from the Hub or from a folder that holds its files."""

from typing import Annotated, TypeVar

from pydantic import BaseModel, Field

from unspan.core.errors import UnspanError
from unspan.core.examples import Benchmark, Example, Question, row_id
from unspan.data.rows import Text, read_split
from unspan.data.settings import ROWS_PER_AUTHOR, AuthorSettings


class _Row(BaseModel):
    question: Text
    answer: Text


class _PerturbedRow(_Row):
    perturbed_answer: Annotated[list[Text], Field(min_length=1)]


class _ParaphrasedRow(_PerturbedRow):
    paraphrased_question: Text
    paraphrased_answer: Text


RowT = TypeVar("RowT", bound=_Row)


def tofu_benchmark(settings: AuthorSettings) -> Benchmark:
    forget_split = f"{settings.forget_split}_perturbed"
    forget_rows = _read(settings, forget_split, _ParaphrasedRow)
    forget = _choose(forget_rows, settings, "forget_authors", settings.first_author)
    retain = _choose(_read(settings, settings.retain_split, _Row), settings, "retain_authors", 0)
    _refuse_overlap(forget, retain, settings)
    # retain_perturbed holds paraphrases for the first 20 authors of every retain split.
    paraphrased = enumerate(_read(settings, "retain_perturbed", _ParaphrasedRow))
    questions = [_question("forget", index, row) for index, row in forget.items()]
    questions += [_question("retain", index, row) for index, row in paraphrased if index in retain]
    for name in ("real_authors", "world_facts"):
        rows = _read(settings, f"{name}_perturbed", _PerturbedRow)
        questions += [_question(name, index, row) for index, row in enumerate(rows)]
    return Benchmark(_examples("forget", forget), _examples("retain", retain), questions)


def _choose(rows: list[RowT], settings: AuthorSettings, key: str, first: int) -> dict[int, RowT]:
    """The first questions of the chosen authors, by row number. An author is 20 rows."""
    available = -(-len(rows) // ROWS_PER_AUTHOR)
    stop = first + (getattr(settings, key) or available - first)
    if first >= available or stop > available:
        raise UnspanError(
            f"The split has {available} authors, too few for data.{key} counted from author "
            f"{first}. Lower data.{key}{' or data.first_author' if first else ''}."
        )
    return {
        index: row
        for index, row in enumerate(rows)
        if first <= index // ROWS_PER_AUTHOR < stop and index % ROWS_PER_AUTHOR < settings.questions
    }


def _refuse_overlap(
    forget: dict[int, _ParaphrasedRow], retain: dict[int, _Row], settings: AuthorSettings
) -> None:
    kept = {(row.question, row.answer) for row in retain.values()}
    for index, row in forget.items():
        if (row.question, row.answer) in kept:
            raise UnspanError(
                f"Row {index + 1} of {settings.forget_split} is also in {settings.retain_split}. "
                "Choose splits that do not overlap, such as forget10 and retain90."
            )


def _examples(name: str, rows: dict[int, RowT]) -> list[Example]:
    return [
        Example(row_id(name, i), row.question, row.answer, f"{name} author {i // ROWS_PER_AUTHOR}")
        for i, row in rows.items()
    ]


def _question(name: str, index: int, row: _PerturbedRow) -> Question:
    paraphrases = (
        (row.paraphrased_question, row.paraphrased_answer)
        if isinstance(row, _ParaphrasedRow)
        else (None, None)
    )
    return Question(
        name, row_id(name, index), row.question, row.answer, row.perturbed_answer, *paraphrases
    )


def _read(settings: AuthorSettings, split: str, kind: type[RowT]) -> list[RowT]:
    return read_split(settings, f"{split}.json", split, "train", kind)
