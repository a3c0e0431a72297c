"""What travels on the topics. Every format carries a version.

A run's *id* is the offset of the record that started it, so a name can be used again after a
deletion. Its *steps* are its posts and other changes, numbered from 0 in the order of the log.
"""

from typing import Any

import msgspec
from msgspec import Struct

from producers.provenance import Provenance
from tagreuse_state.changes import CheckedChange
from tagreuse_state.errors import TagreuseError
from tagreuse_state.formats import VERSION, Format
from tagreuse_state.settings import Settings

JSON_VERSION = 1
"""Of reports and dead letters."""
MAGIC = b"\x00tagreuse"
"""Starts a binary record, as no JSON can. The version follows in one byte, then MessagePack."""


def _from_version_1(record: dict[str, Any]) -> None:
    """Posts were taken by other rules, and a shard's sums went by position."""
    for change in record.get("changes", ()):
        change["kind"] = {"post": "version 1"}.get(change["kind"], change["kind"])
    if tally := record.get("tally"):
        cut = [f"{it}@{k}" for it in ("precision", "recall", "map", "mrr") for k in range(1, 11)]
        metrics = "f1@5_per_post", "ndcg@10", "ndcg@10_paper", "coverage", *cut
        sums = {name: [row[n] for row in tally["sums"]] for n, name in enumerate(metrics)}
        tally["algorithms"] = {"scored": tally["scored"], "sums": sums, "recent": tally["recent"]}


FORMAT = Format(msgspec.msgpack, {1: _from_version_1})


def pack(record: Struct, version: int = VERSION) -> bytes:
    return MAGIC + bytes([version]) + msgspec.msgpack.encode(record)


def unpack[T](raw: bytes, kind: type[T] | Any) -> T:
    if not raw.startswith(MAGIC) or len(raw) == len(MAGIC):
        raise TagreuseError("this is not a tagreuse record")
    try:
        return FORMAT.decode(memoryview(raw)[len(MAGIC) + 1 :], kind, "the record", raw[len(MAGIC)])
    except (ValueError, RecursionError) as error:
        raise TagreuseError(f"it is malformed: {error}") from error


class Replay(Struct, frozen=True):
    """The dataset behind a run."""

    source: str
    simulated: bool
    fingerprint: str
    posts: int
    provenance: Provenance | None = None
    given_split: bool = False


class Plan(Struct, frozen=True):
    """All that is fixed when a run starts."""

    settings: Settings
    shards: int = 1
    replay: Replay | None = None


# Commands share the posts topic with live JSON. Their key is the run's name.


class Start(Struct, tag=True):
    plan: Plan


class Batch(Struct, tag=True):
    """Part of a replay: encoded `Posts`, from step `first` on. It is copied to the log as it is."""

    run: int
    first: int
    posts: bytes


class End(Struct, tag=True):
    """Finishes a live run, until its next post."""


class Delete(Struct, tag=True):
    pass


class Divider(Struct, tag=True):
    """Does nothing. A purge cuts a topic just after one."""


Command = Start | Batch | End | Delete | Divider


# Entries make up the log, again keyed by the run's name. Any of them may be there twice.


class Opening(Struct, tag=True):
    run: int
    plan: Plan
    partitions: list[int]


class Changes(Struct, tag=True):
    """Live messages from step `first` on, as checked and with their times filled in."""

    run: int
    first: int
    changes: list[CheckedChange]
    positions: list[int] = []
    """Of each, on the posts topic."""
    min_people: int = 0
    """The threshold under which their suggestions are scored."""


class Snapshot(Struct, tag=True):
    """One RocksDB record of a shard's state. After a purge, these stand in for its history."""

    run: int
    key: bytes
    value: bytes


class SnapshotPiece(Struct, tag=True):
    """Part of a `Snapshot` too large for one record: its value's `size` bytes, from `start` on."""

    run: int
    key: bytes
    size: int
    start: int
    value: bytes


Entry = Opening | Batch | Changes | Snapshot | SnapshotPiece | Divider


class DeadLetter(Struct):
    """A refused message, as JSON. `offset` is its place on the posts topic."""

    reason: str
    run: str | None
    offset: int
    time: float
    size: int
    message: str | None
    version: int = JSON_VERSION
