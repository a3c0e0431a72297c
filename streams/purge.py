"""Removes erased users from the topics.

Kafka can only drop the start of a partition. So each shard is rebuilt from the log, its state is
appended as a snapshot, and all that came before is cut off. Nothing is cut until what replaces it
is in Kafka, so a purge that is interrupted loses nothing and can be run again.
"""

import itertools
import json
import logging
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import msgspec
from kafka import TopicPartition
from kafka.errors import TopicAuthorizationFailedError

from streams.kafka.cluster import Cluster
from streams.kafka.records import Changes, DeadLetter, Delete, Snapshot, SnapshotPiece, pack
from streams.kafka.registry import Registry
from streams.kafka.segments import divide
from streams.kafka.sequencer import Sequencer
from streams.kafka.session import Session, connect
from streams.kafka.topics import (
    DEAD,
    LOG,
    NEEDED_RECORD_BYTES,
    POSTS,
    configurations,
    lacks_right,
)
from streams.worker.partition import Partition
from streams.worker.shard import Shard
from tagreuse_state.algorithms.plugins import load_plugins
from tagreuse_state.changes import EraseUser
from tagreuse_state.compiled import scratch
from tagreuse_state.errors import TagreuseError
from tagreuse_state.formats import VERSION

log = logging.getLogger("tagreuse")

PIECE_BYTES = NEEDED_RECORD_BYTES // 2


def purge(cluster: Cluster) -> int:
    """Purge every run, and return how many erased users that concerned."""
    with connect(cluster) as session:
        return _Purge(session).run()


class _Purge:
    def __init__(self, session: Session) -> None:
        self.session, self.admin, self.cluster = session, session.lookout.admin, session.cluster
        self._plugins = load_plugins()

    def run(self) -> int:
        self.session.lookout.check_no_workers()
        registry = self.session.saved_registry()
        self.session.save(registry)  # As a worker does, before it writes to the log.
        (posts_cut,) = divide(self.session, POSTS)
        self._sequence(registry, posts_cut)
        log_cuts = divide(self.session, LOG)
        erased: set[str] = set()
        with _workplace(self.session.topics.ids[LOG]) as folder:
            for number, cut in enumerate(log_cuts):
                erased.update(self._erased_users(number))
                self._append_snapshots(number, cut, registry, folder)
        (dead_cut,) = divide(self.session, DEAD)
        self._keep_other_dead_letters(erased, registry.origin)

        self.session.lookout.check_no_workers()
        self.session.lookout.check_topics()
        registry.purges += 1
        self.session.save(registry)
        # The log goes last, as it alone knows who was erased.
        for role, cuts in (DEAD, [dead_cut]), (POSTS, [posts_cut]), (LOG, log_cuts):
            self._cut(role, cuts)
        return len(erased)

    def _cut(self, role: str, cuts: list[int]) -> None:
        topic = self.cluster.topic(role)
        for number, cut in enumerate(cuts):
            try:
                self.admin.delete_records({TopicPartition(topic, number): cut})
            except TopicAuthorizationFailedError as error:
                raise TagreuseError(lacks_right("Delete", f"topic {topic}")) from error

    def _sequence(self, registry: Registry, cut: int) -> None:
        """Do the sequencing agent's work up to here. Later posts wait for the workers."""
        sequencer = Sequencer.resume(registry, *self.session.bounds(POSTS), self.cluster)
        waiting = self.session.read(POSTS, registry.offset, including=cut - 1)
        waiting = itertools.takewhile(lambda record: record.offset < cut, waiting)
        while records := list(itertools.islice(waiting, 200)):
            entries, others = sequencer.sequence(records)
            for number, messages in entries.items():
                self._send(LOG, messages, number)
            for role, messages in others.items():
                self._send(role, messages)

    def _send(self, role: str, messages: Iterable[tuple[bytes, bytes]], number: int = 0) -> None:
        for key, value in messages:
            self.session.append(role, key, value, number).get()

    def _erased_users(self, number: int) -> Iterator[str]:
        for entry in self.session.entries(number):
            for change in entry.changes if isinstance(entry, Changes) else ():
                if isinstance(change, EraseUser):
                    yield change.user

    def _append_snapshots(self, number: int, cut: int, registry: Registry, folder: Path) -> None:
        start = self.session.bounds(LOG, number)[0]
        partition = Partition(folder / str(number), self._plugins, registry, start, cut)
        offsets = itertools.count(cut)
        with closing(partition.spool):
            for record in self.session.read(LOG, 0, number):
                partition.take(record.offset, record.key or b"", record.value or b"", registry)
            for shard in partition.shards.values():
                try:
                    for part in itertools.chain.from_iterable(map(in_pieces, _rebuilt(shard))):
                        sent = self.session.append(LOG, shard.name.encode(), pack(part), number)
                        if sent.get().offset != next(offsets):
                            raise TagreuseError("Nothing was purged: a worker wrote to the log.")
                finally:
                    shard.delete()
                log.info(f"Rebuilt the run {shard.name} on partition {number}.")

    def _keep_other_dead_letters(self, erased: set[str], origin: int) -> None:
        """Append again those that are to stay. Kafka takes them for new, so their age is ours to
        judge, or regular purges would keep them for ever."""
        topic = self.cluster.topic(DEAD)
        retention = int(configurations(self.admin, [topic])[topic]["retention.ms"]) / 1000
        deleted_at = self._deletions(origin)
        kept = {}
        for record in self.session.read(DEAD, 0):
            with suppress(ValueError):  # It is no letter.
                letter = msgspec.json.decode(record.value or b"", type=DeadLetter)
                expired = 0 <= retention < time.time() - letter.time
                of_deleted_run = letter.offset < deleted_at.get(letter.run, 0)
                if not (expired or of_deleted_run or _concerns(letter.message or "", erased)):
                    kept[record.key] = record.value
        self._send(DEAD, kept.items())

    def _deletions(self, origin: int) -> dict[str | None, int]:
        """By name: where on the posts topic a run was last deleted."""
        deletions = [pack(Delete(), version) for version in range(1, VERSION + 1)]
        return {
            record.key.decode(errors="replace"): origin + record.offset
            for record in self.session.read(POSTS, 0)
            if record.key and record.value in deletions
        }


@contextmanager
def _workplace(log_id: str) -> Iterator[Path]:
    """It has a fixed name, so that the next purge removes what a killed one has left."""
    with scratch.explaining() as parent:
        shutil.rmtree(folder := parent / f"purge-{log_id}", ignore_errors=True)
        folder.mkdir(0o700)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _rebuilt(shard: Shard) -> Iterator[Snapshot]:
    for work in shard.slices():
        work()
    if shard.error:
        raise TagreuseError(
            f"Nothing was purged, as the run {shard.name} can't be rebuilt from the log. "
            f"Mend that or delete the run, and purge again. {shard.error}"
        )
    return shard.snapshot()


def in_pieces(part: Snapshot) -> Iterator[Snapshot | SnapshotPiece]:
    if (size := len(part.value)) <= PIECE_BYTES:
        yield part
        return
    for start in range(0, size, PIECE_BYTES):
        yield SnapshotPiece(
            part.run, part.key, size, start, part.value[start : start + PIECE_BYTES]
        )


class _Owned(msgspec.Struct):
    user: str | int


def _concerns(message: str, users: set[str]) -> bool:
    try:
        return str(msgspec.json.decode(message, type=_Owned).user) in users
    except ValueError, RecursionError:
        return any(user in message or json.dumps(user) in message for user in users)
