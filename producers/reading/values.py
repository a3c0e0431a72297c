"""From Python's values, of whatever types, to a column."""

import json
from typing import Any

import polars as pl

from producers.reading.text import UNDECODABLE


def series(values: list[Any]) -> pl.Series:
    """Lists of text if every value is a collection, else text."""
    kinds = set(map(type, values)) - {type(None)}
    try:
        if kinds <= {str} or kinds in ({int}, {float}):
            return pl.Series(values, dtype=None if kinds else pl.String)
        if kinds == {list} and all(
            type(item) is str for items in values if items for item in items
        ):
            return pl.Series(values, dtype=pl.List(pl.String))
    except (UnicodeError, OverflowError, TypeError):
        pass  # half a surrogate pair, or a number beyond 64 bits
    if all(value is None or _is_collection(value) for value in values):
        lists = [None if items is None else _texts(items) for items in values]
        return pl.Series(lists, dtype=pl.List(pl.String))
    return pl.Series([_text(value) for value in values], dtype=pl.String)


def _is_collection(value: object) -> bool:
    return hasattr(value, "__iter__") and not isinstance(value, str | bytes | dict)


def _texts(items: Any) -> list[str | None]:
    return [_text(item) for item in (sorted(items, key=str) if isinstance(items, set) else items)]


def _text(value: Any) -> str | None:
    if isinstance(value, dict):  # as in "user": {"id": 7} or "tags": [{"name": "a"}]
        names = ("name", "tag", "text", "username", "screen_name", "id")
        value = next((value[name] for name in names if name in value), None)
    if value is None or isinstance(value, dict):
        return None
    if _is_collection(value):
        return json.dumps([_text(item) for item in value if item and not _is_collection(item)])
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    text = value.decode(errors="tagreuse.mark") if isinstance(value, bytes) else str(value)
    return (
        "".join(UNDECODABLE if "\ud800" <= c <= "\udfff" else c for c in text)
        if not text.isascii()
        else text
    )
