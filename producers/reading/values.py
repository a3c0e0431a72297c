"""From Python's values, of whatever types, to a column."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec
import polars as pl

from producers.reading.privacy import privacy_of
from producers.reading.text import MARK, UNDECODABLE

MAX_NESTING = 4
NAME_KEYS = ["name", "tag", "text", "title", "label", "id"]
"""Where an object has its text, as in `"tags": [{"name": "a"}]`."""
UNIQUE_KEYS = [
    *["acct", "login", "username", "userName", "screen_name", "screenName", "handle"],
    *["id", "id_str", "_id", "$oid", "pk", "user_id", "userId", "account_id", "accountId"],
    *["uid", "uuid", "guid", "did", "email", "url", "uri", "name"],
]
"""What an account or a resource is known by. Two may well have one display name."""


def series(values: list[Any], role: str = "") -> pl.Series:
    """Numbers if every value is one, lists of text if every value is a collection, else text."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds & {dict, list} and privacy_of(role):  # so that it is named as a value we don't know
        return series([None if value is None else str(value) for value in values])
    if role == "vector" and kinds - {str}:
        listed = (it.tolist() if hasattr(it, "tolist") else it for it in values)
        return series([msgspec.json.encode(it, enc_hook=str).decode() for it in listed])
    if role in ("user", "resource") and dict in kinds:
        return series([_identity(it) if type(it) is dict else it for it in values])
    # Half a surrogate pair or a huge number needs the closer look below.
    with suppress(UnicodeError, OverflowError, TypeError):
        if kinds in ({str}, {int}, {float}, {bool}):
            return pl.Series(values)
        if kinds == {list}:
            return _lists(values)
    if not kinds:
        return pl.repeat(None, len(values), dtype=pl.String, eager=True)
    if all(value is None or _is_collection(value) for value in values):
        encoded = msgspec.json.encode([None if it is None else _texts(it) for it in values])
        return pl.Series([encoded.decode()]).str.json_decode(pl.List(pl.List(pl.String))).explode()
    return pl.Series([_text(value) for value in values], dtype=pl.String)


def nested_privacy(values: list[Any], name: str) -> Iterator[pl.Series]:
    """The fields of privacy within a column's objects, each named by its path."""
    if dict not in set(map(type, values)) or name.count(".") > MAX_NESTING:
        return
    objects = [value if type(value) is dict else {} for value in values]
    for key in sorted(set().union(*objects), key=str):
        path, inner = f"{name}.{key}", [it.get(key) for it in objects]
        if privacy_of(path):
            yield series(inner, path).alias(path)
        yield from nested_privacy(inner, path)


def _lists(values: list[Any]) -> pl.Series:
    """Of text, or else a TypeError. Several times faster than polars' constructor."""
    joined = pl.Series([it if it is None else "\0".join(it) for it in values], dtype=pl.String)
    sizes = pl.Series([len(it) if it else 0 for it in values])
    lists = joined.str.split("\0")
    if (lists.list.len() > sizes.clip(1)).any():
        raise TypeError  # one has the joint in it
    return lists if sizes.min() else lists.list.head(pl.lit(sizes))


def _is_collection(value: object) -> bool:
    return hasattr(value, "__iter__") and not isinstance(value, str | bytes | dict)


def _texts(items: Any) -> list[str | None]:
    ordered = sorted(items, key=str) if isinstance(items, set | frozenset) else items
    return [None if _is_collection(item) else _text(item) for item in ordered]


def _identity(value: dict[str, Any]) -> Any:
    found = next((value[key] for key in UNIQUE_KEYS if value.get(key) not in (None, "")), None)
    return _identity(found) if type(found) is dict else found  # as in "_id": {"$oid": ...}


def _text(value: Any) -> str | None:
    if isinstance(value, dict):
        value = next((value[key] for key in NAME_KEYS if key in value), None)
    if value is None or isinstance(value, dict):
        return None
    if _is_collection(value):  # a list among cells of text, to be split with them
        return json.dumps(list(filter(None, _texts(value))), ensure_ascii=False)
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    text = value.decode(errors=MARK) if isinstance(value, bytes) else str(value)
    return text if text.isascii() else re.sub("[\ud800-\udfff]", UNDECODABLE, text)
