"""TOFU, from the Hub or from a folder that holds its files."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, Field, StringConstraints, ValidationError

from unspan.core.errors import UnspanError, first_line
from unspan.core.examples import Benchmark, Example, Question
from unspan.data.settings import ROWS_PER_AUTHOR, DataSettings
from unspan.storage.files import read_text

Text = Annotated[str, StringConstraints(pattern=r"\S")]


class _Row(BaseModel):
    question: Text
    answer: Text


class _PerturbedRow(_Row):
    perturbed_answer: Annotated[list[Text], Field(min_length=1)]


class _ParaphrasedRow(_PerturbedRow):
    paraphrased_question: Text
    paraphrased_answer: Text


RowT = TypeVar("RowT", bound=_Row)


def tofu_benchmark(settings: DataSettings) -> Benchmark:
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


def _choose(rows: list[RowT], settings: DataSettings, key: str, first: int) -> dict[int, RowT]:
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
    forget: dict[int, _ParaphrasedRow], retain: dict[int, _Row], settings: DataSettings
) -> None:
    kept = {(row.question, row.answer) for row in retain.values()}
    for index, row in forget.items():
        if (row.question, row.answer) in kept:
            raise UnspanError(
                f"Row {index + 1} of {settings.forget_split} is also in {settings.retain_split}. "
                "Choose splits that do not overlap, such as forget10 and retain90."
            )


def _example_id(name: str, index: int) -> str:
    return f"{name}-{index:04d}"


def _examples(name: str, rows: dict[int, RowT]) -> list[Example]:
    return [
        Example(
            _example_id(name, i), row.question, row.answer, f"{name} author {i // ROWS_PER_AUTHOR}"
        )
        for i, row in rows.items()
    ]


def _question(name: str, index: int, row: _PerturbedRow) -> Question:
    paraphrases = (
        (row.paraphrased_question, row.paraphrased_answer)
        if isinstance(row, _ParaphrasedRow)
        else (None, None)
    )
    return Question(
        name, _example_id(name, index), row.question, row.answer, row.perturbed_answer, *paraphrases
    )


def _read(settings: DataSettings, split: str, kind: type[RowT]) -> list[RowT]:
    path = settings.local and settings.local / f"{split}.json"
    source = str(path or f"{settings.hub} ({split})")
    rows = []
    for where, row in _file_rows(path) if path else _hub_rows(settings, split):
        try:
            rows.append(kind.model_validate(row))
        except ValidationError as error:
            field = next(iter(error.errors()[0]["loc"]), None)
            fault = (
                f"`{field}` is missing, empty or of the wrong type" if field else "not an object"
            )
            raise UnspanError(
                f"{source}, {where}: {fault}. Each row needs {', '.join(kind.model_fields)}."
            ) from None
    if not rows:
        name = split.split("_perturbed")[0]
        raise UnspanError(f"{source} has no rows, so the {name} set is empty. Use a whole copy.")
    return rows


def _file_rows(path: Path) -> Iterator[tuple[str, Any]]:
    if not path.is_file():
        raise UnspanError(
            f"{path} does not exist. The folder must hold TOFU's files, named as on the Hub; "
            "if it is tracked by DVC, run `dvc pull`."
        )
    # Not splitlines(), which also splits at separators that may stand inside a JSON string.
    for number, line in enumerate(read_text(path).split("\n"), 1):
        try:
            if line.strip():
                yield f"line {number}", json.loads(line)
        except json.JSONDecodeError as error:
            raise UnspanError(
                f"{path}, line {number}: {error.msg}. TOFU's files hold one JSON object a line."
            ) from None


def _hub_rows(settings: DataSettings, split: str) -> Iterator[tuple[str, Any]]:
    import datasets  # takes seconds to import, and only this path needs it

    try:
        rows = datasets.load_dataset(settings.hub, split, split="train", revision=settings.revision)
    except (OSError, ValueError) as error:
        raise UnspanError(
            f"Cannot load {split} from the data set {settings.hub!r}: {first_line(error)}. Check "
            "data.hub and the connection, or use a copy: `unspan preset NAME --data DIR`."
        ) from error
    return ((f"row {number}", row) for number, row in enumerate(rows, 1))
