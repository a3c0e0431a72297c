"""JSON: a record on each line, or a list of records, as Pinboard exports them."""

import gc
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import repeat
from typing import Any

import msgspec
import polars as pl

from producers.layouts import columns
from producers.layouts.bookmarks import owner
from producers.reading import text
from producers.reading.files import File
from producers.reading.table import Reading, Table
from producers.reading.values import series
from tagreuse_state.errors import TagreuseError

Record = dict[str, Any]
Numbered = tuple[list[int], list[Record]]


def read(file: File, head: str, reading: Reading) -> Table:
    first, _, rest = head.lstrip().partition("\n")
    if not first.startswith("[") and (
        file.name.endswith((".jsonl", ".ndjson"))
        or (first.strip() != "{" and re.match(r"\s*\{", rest))
    ):
        return Table(file.label, "JSON Lines", _lines(file, reading))
    numbers, records = _objects(_entries(file, reading), file.label + ", entry", 1, reading)
    keys = {key for record in records for key in record}
    if "href" in keys and "user" not in columns.recognise(list(keys), reading.options):
        batches = [_pinboard(numbers, records, file)]
        return Table(file.label, "Pinboard bookmarks", batches, "entry", tag_separator="space")
    batches = [_batch(numbers, records, keys, file, reading)] if records else []
    return Table(file.label, "JSON", batches, "entry")


def _entries(file: File, reading: Reading) -> list[Any]:
    try:
        document = json.loads("".join(text.pieces(file, reading)))
    except json.JSONDecodeError as error:
        raise TagreuseError(
            f"{file.label}, line {error.lineno}: the JSON is cut off or malformed ({error.msg})."
        ) from error
    except (RecursionError, ValueError) as error:
        raise TagreuseError(
            f"{file.label}: the JSON is nested too deeply or has a huge number."
        ) from error
    if isinstance(document, dict):  # one record, or a list of them in a wrapper
        lists = [
            v for v in document.values() if v and isinstance(v, list) and isinstance(v[0], dict)
        ]
        is_record = (
            "user" in columns.recognise(list(document), reading.options) and "tags" in document
        )
        return lists[0] if len(lists) == 1 and not is_record else [document]
    if not isinstance(document, list):
        raise TagreuseError(f"{file.label} is the wrong kind of file: JSON, but no list of posts.")
    return document


def _objects(values: list[Any], place: str, first: int, reading: Reading) -> Numbered:
    numbers = []
    for number, value in enumerate(values, first):
        if isinstance(value, dict):
            numbers.append(number)
        else:
            reading.rows += 1
            reading.reject(f"{place} {number}", "this is not a JSON object")
    return numbers, [values[number - first] for number in numbers]


def _lines(file: File, reading: Reading) -> Iterator[pl.DataFrame]:
    decode, number, keys = msgspec.json.Decoder(dict).decode, 0, set[str]()
    for block in text.blocks(file, reading):
        with _collector_paused():
            numbers, records = [], []
            for line in block.split("\n")[:-1]:
                number += 1
                try:
                    records.append(decode(line))
                    numbers.append(number)
                except (msgspec.DecodeError, RecursionError) as error:
                    if line.strip():
                        reading.rows += 1
                        where = f"{file.label}, line {number}"
                        reading.reject(where, f"this is not a JSON object ({error})")
            if not records:
                continue
            keys.update(*records)
            batch = _batch(numbers, records, keys, file, reading)
            del records  # before the collector sees them
        yield batch


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Records hold no cycles, and searching them for garbage would take a third of the time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _batch(
    numbers: list[int], records: list[Record], keys: set[str], file: File, reading: Reading
) -> pl.DataFrame:
    spellings: dict[str, list[str]] = {}  # records may differ in a key's letter case
    for key in sorted(keys):
        spellings.setdefault(columns.simplified(key), []).append(key)
    alike = list(spellings.values())
    places = columns.roles([names[0] for names in alike], file.label, reading)
    return columns.with_one_time(
        _frame(numbers, records, {role: alike[place] for role, place in places.items()})
    )


def _frame(numbers: list[int], records: list[Record], keys: dict[str, list[str]]) -> pl.DataFrame:
    cells = {role: series(_values(records, names)) for role, names in keys.items()}
    return pl.DataFrame({"line": pl.Series(numbers, dtype=pl.UInt32), **cells})


def _values(records: list[Record], keys: list[str]) -> list[Any]:
    """Each record's value under the first of these keys that it has."""
    key, *others = keys
    otherwise = _values(records, others) if others else repeat(None)
    return list(map(dict.get, records, repeat(key), otherwise))


def _pinboard(numbers: list[int], records: list[Record], file: File) -> pl.DataFrame:
    keys = {
        "resource": ["href"],
        "title": ["description"],
        "time": ["time"],
        "tags": ["tags", "tag"],
    }
    private = pl.Series([record.get("shared") in ("no", False) for record in records])
    return _frame(numbers, records, keys).with_columns(user=pl.lit(owner(file)), private=private)
