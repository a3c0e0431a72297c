"""Records with named fields, and JSON, which has one on each line or a list of them."""

import gc
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from itertools import repeat
from typing import Any

import msgspec
import polars as pl

from producers.layouts import columns
from producers.layouts.exports import OUR_OWN
from producers.reading import text
from producers.reading.files import File
from producers.reading.privacy import privacy_of
from producers.reading.table import Reading, SourceTable, simplified
from producers.reading.values import nested_privacy, series
from tagreuse_state.changes import decode_change
from tagreuse_state.errors import TagreuseError

Record = dict[str, Any]
Part = tuple[Sequence[int], list[Record]]
"""Some of a file's records, and the line of each."""
PROBLEM = "\0"
"""The only key of a record that stands for a malformed one."""
MALFORMED = (msgspec.DecodeError, RecursionError, UnicodeError)
BLOCK_SIZE = 2**20
"""Records take several times the room of their text, and are read faster while in the cache."""
OUR_KEYS = {"user", "resource", "tags", "time"}
OUR_VOCABULARY = '{"kind":"vocabulary"'
TWITTERS_START = re.compile(r"\Awindow\.YTD\.[\w.]+\s*=")


def keys_of(parts: Iterable[Part]) -> set[str]:
    return {key for _, records in parts for key in set[str]().union(*records)} - {PROBLEM}


def table(
    parts: Iterable[Part], keys: set[str], label: str, head: str, reading: Reading
) -> SourceTable:
    alike: dict[str, list[str]] = {}  # records may differ in a key's letter case
    for key in sorted(keys or ["tags", "time"]):
        alike.setdefault(key if privacy_of(key) else simplified(key), []).append(key)
    spellings = {names[0]: names for names in alike.values()}
    found = columns.roles(list(spellings), label, reading, head)

    def values(records: list[Record], names: list[str]) -> list[Any]:
        cells: Iterable[Any] = repeat(None)
        for key in reversed(names):
            cells = map(dict.get, records, repeat(key), cells)
        return [*cells]

    def frame(lines: Sequence[int], records: list[Record]) -> pl.DataFrame:
        fields = {name: values(records, names) for name, names in spellings.items()}
        cells = {role: series(_at(fields, name), role) for role, name in found.names.items()}
        for name, column in fields.items():
            cells |= {it.name: it for it in nested_privacy(column, name)}
        if any(problems := values(records, [PROBLEM])):
            cells["problem"] = series(problems)
        return pl.DataFrame({"line": pl.Series(lines, dtype=pl.UInt32), **cells})

    batches = (frame(*part) for part in parts if part[0])
    return found.table("XML" if head.lstrip().startswith("<") else "JSON", batches)


def _at(fields: dict[str, list[Any]], path: str) -> list[Any]:
    if path in fields:
        return fields[path]
    outer, _, inner = path.partition(".")
    return [it.get(inner) if type(it) is dict else None for it in fields[outer]]


def read(file: File, head: str, reading: Reading) -> SourceTable:
    first, _, rest = TWITTERS_START.sub("", head).lstrip().partition("\n")
    if not first.startswith("[") and (
        file.name.endswith((".jsonl", ".ndjson"))
        or first.startswith(OUR_VOCABULARY)
        or (first.strip() != "{" and re.match(r"\s*\{", rest))
    ):
        keys = _keys_in_lines(file, reading)
        found = table(_lines(file, reading), keys, file.label, head, reading)
        return _verbatim_if_ours(found, keys, file, reading)
    entries = entries_of(file, reading)
    keys = keys_of(parts := [(range(1, len(entries) + 1), entries)])
    found = replace(table(parts, keys, file.label, head, reading), place="entry")
    is_one_line = len(entries) == 1 and not first.startswith("[") and not rest.strip()
    return _verbatim_if_ours(found, keys, file, reading) if is_one_line else found


def _verbatim_if_ours(
    found: SourceTable, keys: set[str], file: File, reading: Reading
) -> SourceTable:
    """tagreuse's own export has these keys and lists of tags, which any row may show."""
    lists = (re.search(r'"tags":\s*\[', block) for block in text.blocks(file, reading))
    return replace(found, layout=OUR_OWN) if keys >= OUR_KEYS and any(lists) else found


def entries_of(file: File, reading: Reading) -> list[Record]:
    return [_record(partial(msgspec.convert, type=dict), it) for it in _listed(file, reading)]


def _listed(file: File, reading: Reading) -> list[Any]:
    try:
        document = json.loads(TWITTERS_START.sub("", "".join(text.pieces(file, reading)), 1))
    except json.JSONDecodeError as error:
        cause = f"the JSON is cut off or malformed ({error.msg})"
        raise TagreuseError(f"{file.label}, line {error.lineno}: {cause}.") from error
    except (RecursionError, ValueError) as error:
        cause = "the JSON is nested too deeply or has a huge number"
        raise TagreuseError(f"{file.label}: {cause}.") from error
    if isinstance(document, dict):  # one record, or a list of them in a wrapper
        document.pop("@context", None)
        lists = [it for it in document.values() if type(it) is list and it and type(it[0]) is dict]
        is_record = {"tags", "time"} <= columns.recognise(list(document), reading.options).keys()
        return lists[0] if len(lists) == 1 and not is_record else [document]
    if not isinstance(document, list):
        raise TagreuseError(f"{file.label} is the wrong kind of file: JSON, but no list of posts.")
    wrappers = (["tweet"], ["protectedHistory"])  # Twitter's
    return [it.popitem()[1] if type(it) is dict and [*it] in wrappers else it for it in document]


def _record(decode: Callable[[Any], Record], written: Any) -> Record:
    try:
        return decode(written)
    except MALFORMED as error:
        return {PROBLEM: f"this is not a JSON object ({error})"}


def _blocks(file: File, reading: Reading) -> Iterator[str]:
    # msgspec refuses the surrogates that stand for broken bytes, so any real character may stay.
    for number, block in enumerate(text.blocks(file, reading, BLOCK_SIZE, "surrogateescape")):
        if not number and block.startswith(OUR_VOCABULARY):
            first, _, rest = block.partition("\n")
            reading.vocabulary = decode_change(first.encode(errors="replace"), 0)
            block = "\n" + rest
        yield block


def _keys_in_lines(file: File, reading: Reading) -> set[str]:
    """One may first show at the end. It takes no records to see that a block has no new one."""
    keys, known = set[str](), _decoder_of(set())
    for block in _blocks(file, reading):
        try:
            known.decode_lines(block)
        except MALFORMED:
            keys |= keys_of([_decoded(block, range(block.count("\n")), msgspec.Raw)])
            known = _decoder_of(keys)
    return keys


def _decoder_of(keys: set[str]) -> msgspec.json.Decoder[Any]:
    """It refuses any other key, and those that JSON escapes."""
    names = {f"_{at}": it for at, it in enumerate(keys) if not re.search(r'["\\\0-\x1f]', it)}
    fields = [(name, msgspec.Raw, None) for name in names]
    known = msgspec.defstruct("Known", fields, rename=names, forbid_unknown_fields=True, gc=False)
    return msgspec.json.Decoder(known)


def _lines(file: File, reading: Reading) -> Iterator[Part]:
    end = 1
    for block in _blocks(file, reading):
        yield _decoded(block, range(end, end := end + block.count("\n")), Any)


def _decoded(block: str, lines: range, values: Any) -> Part:
    decoder = msgspec.json.Decoder(dict[str, values])
    with ExitStack() as paused, suppress(*MALFORMED):
        if gc.isenabled():  # searching the records for garbage would take a third of the time
            gc.disable()
            paused.callback(gc.enable)
        if len(records := decoder.decode_lines(block)) == len(lines):
            return lines, records
    filled = {at: it for at, it in enumerate(block.split("\n"), lines.start) if it.strip()}
    return list(filled), [_record(decoder.decode, it) for it in filled.values()]
