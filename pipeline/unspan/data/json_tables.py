"""A JSON file of one object that holds all rows: under a key, or in one of pandas' layouts."""

from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice
from typing import Any

from unspan.data.rows import Placed, column_name


def unwrapped(stream: Iterator[Placed], names: Collection[str]) -> Iterable[Placed]:
    rows = list(islice(stream, 2))
    inner = _rows_in(rows[0][1], names) if len(rows) == 1 and isinstance(rows[0][1], dict) else None
    if inner is None:
        return chain(rows, stream)
    return [(f"row {number}", row) for number, row in enumerate(inner, 1)]


def _rows_in(whole: dict[str, Any], names: Collection[str]) -> list[Any] | None:
    """None if the object is itself a row."""
    if known := [value for name, value in whole.items() if column_name(name) in names]:
        return _by_columns(whole) if all(map(_is_column, known)) else None
    header, data = whole.get("columns"), whole.get("data")
    if isinstance(header, list) and isinstance(data, list):
        fitting = [row for row in data if isinstance(row, list) and len(row) == len(header)]
        if fitting == data:
            return [dict(zip(map(str, header), row, strict=True)) for row in data]
    lists = [value for value in whole.values() if isinstance(value, list)]
    if len(lists) == 1 and (len(whole) == 1 or not _is_column(lists[0])):
        return lists[0]
    values = list(whole.values())
    is_indexed = all(isinstance(v, dict) and {*map(column_name, v)} & {*names} for v in values)
    return values if values and is_indexed else None


def _by_columns(whole: dict[str, Any]) -> list[dict[str, Any]]:
    columns = {
        name: value if isinstance(value, dict) else dict(enumerate(value))
        for name, value in whole.items()
        if _is_column(value)
    }
    labels = dict.fromkeys(label for column in columns.values() for label in column)
    return [{name: column.get(label) for name, column in columns.items()} for label in labels]


def _is_column(value: Any) -> bool:
    """Unlike a list of messages."""
    return isinstance(value, dict) or (
        isinstance(value, list) and not any(isinstance(item, dict) for item in value)
    )
