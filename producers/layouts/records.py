"""JSON: a record on each line, or a list of records, as Pinboard exports them."""

import json
import re
from collections.abc import Iterator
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
        return Table(file.label, "JSON Lines", _batches(_lines(file, reading), file, reading))
    numbers, records = _objects(_entries(file, reading), file.label + ", entry", 1, reading)
    keys = {key for record in records for key in record}
    if "href" in keys and "user" not in columns.recognise(list(keys), reading.options):
        batches = [_pinboard(numbers, records, file)]
        return Table(file.label, "Pinboard bookmarks", batches, "entry", tag_separator="space")
    return Table(file.label, "JSON", _batches(iter([(numbers, records)]), file, reading), "entry")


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


def _lines(file: File, reading: Reading) -> Iterator[Numbered]:
    decode, number = msgspec.json.Decoder(dict).decode, 0
    for block in text.blocks(file, reading):
        numbers, records = [], []
        for line in block.split("\n")[:-1]:
            number += 1
            try:
                records.append(decode(line))
                numbers.append(number)
            except (msgspec.DecodeError, RecursionError) as error:
                if line.strip():
                    reading.rows += 1
                    reading.reject(
                        f"{file.label}, line {number}", f"this is not a JSON object ({error})"
                    )
        yield numbers, records


def _batches(parts: Iterator[Numbered], file: File, reading: Reading) -> Iterator[pl.DataFrame]:
    keys: set[str] = set()
    for numbers, records in parts:
        if not records:
            continue
        keys.update(*records)
        spellings: dict[str, list[str]] = {}  # records may differ in a key's letter case
        for key in sorted(keys):
            spellings.setdefault(columns.simplified(key), []).append(key)
        alike = list(spellings.values())
        places = columns.roles([names[0] for names in alike], file.label, reading)
        cells = {role: series(_values(records, alike[place])) for role, place in places.items()}
        yield columns.with_one_time(
            pl.DataFrame({"line": pl.Series(numbers, dtype=pl.UInt32), **cells})
        )


def _values(records: list[Record], keys: list[str]) -> list[Any]:
    key, *others = keys
    if not others:
        return [record.get(key) for record in records]
    return [
        record.get(key, other)
        for record, other in zip(records, _values(records, others), strict=True)
    ]


def _pinboard(numbers: list[int], records: list[Record], file: File) -> pl.DataFrame:
    keys = {
        "resource": ["href"],
        "title": ["description"],
        "time": ["time"],
        "tags": ["tags", "tag"],
    }
    cells = {role: series(_values(records, names)) for role, names in keys.items()}
    private = [record.get("shared") in ("no", False) for record in records]
    rows = pl.DataFrame({"line": pl.Series(numbers, dtype=pl.UInt32), **cells, "private": private})
    return rows.with_columns(user=pl.lit(owner(file)))
