"""Removes erased users from the topics.

Kafka can only drop the start of a partition. So each shard is rebuilt from the log, its state is
appended as a snapshot, and all that came before is cut off. Nothing is cut until what replaces it
is in Kafka, so a purge that is interrupted loses nothing and can be run again.
"""

import itertools
import json
import logging
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from kafka import KafkaAdminClient, TopicPartition
from kafka.admin import ConfigResource

from producers.kafka.cluster import Cluster
from producers.kafka.records import Changes, DeadLetter, Divider, Entry, pack, unpack
from producers.kafka.registry import Registry
from producers.kafka.session import Session, connect
from producers.kafka.topics import DEAD, LOG, POSTS, RUNS
from streams.partition import Partition
from tagreuse_state.changes import EraseUser
from tagreuse_state.errors import TagreuseError

log = logging.getLogger("tagreuse")

_KEY = b"purge"
_ROLL_MILLISECONDS = 100


def purge(cluster: Cluster) -> int:
    """Purge every run, and return how many erased users that concerned."""
    with connect(cluster) as session, cluster.client(KafkaAdminClient) as admin:
        return _Purge(session, admin).run()


class _Purge:
    def __init__(self, session: Session, admin: Any) -> None:
        self.session, self.admin, self.cluster = session, admin, session.cluster

    def run(self) -> int:
        self._check_no_workers()
        (posts_cut,) = self._divide(POSTS, [0])
        registry = self._sequence(posts_cut)
        log_cuts = self._divide(LOG, range(registry.partitions))
        erased: set[str] = set()
        for number, cut in enumerate(log_cuts):
            erased.update(self._erased_users(number))
            self._append_snapshots(number, cut, registry)
        (dead_cut,) = self._divide(DEAD, [0])
        self._keep_other_dead_letters(dead_cut, erased)

        self._check_no_workers()
        registry.purges += 1
        self.session.append(RUNS, b"registry", pack(registry)).get()
        # The log goes last, as it alone knows who was erased.
        for role, cuts in (DEAD, [dead_cut]), (POSTS, [posts_cut]), (LOG, log_cuts):
            topic = self.cluster.topic(role)
            self.admin.delete_records({TopicPartition(topic, n): cut for n, cut in enumerate(cuts)})
        return len(erased)

    def _check_no_workers(self) -> None:
        group = self.cluster.prefix
        known = {it["group_id"] for it in self.admin.list_groups()}
        if group in known and self.admin.describe_groups([group])[group]["members"]:
            raise TagreuseError("Workers are running. Stop them all, purge, and start them again.")

    def _divide(self, role: str, partitions: Iterable[int]) -> list[int]:
        """Where to cut each partition. Kafka deletes only whole files, so this starts a new one."""
        topic = self.cluster.topic(role)
        setting = [ConfigResource("topic", topic, {"segment.ms": str(_ROLL_MILLISECONDS)})]
        own = self.admin.describe_configs(setting)["topic"][topic].get("segment.ms")
        self.admin.alter_configs(setting)
        try:
            time.sleep(2)  # For every replica to hear of it, and for the present files to age.
            sent = [self.session.append(role, _KEY, pack(Divider()), it) for it in partitions]
            return [future.get().offset + 1 for future in sent]
        finally:
            if own:
                restored = ConfigResource("topic", topic, {"segment.ms": own["value"]})
                self.admin.alter_configs([restored])
            else:
                self.admin.reset_configs(setting)

    def _sequence(self, end: int) -> Registry:
        """Do the sequencing agent's work up to here. Later posts wait for the workers."""
        sequencer = self.session.sequencer()
        waiting = self.session.read(POSTS, sequencer.registry.position)
        waiting = itertools.takewhile(lambda record: record.offset < end, waiting)
        while records := list(itertools.islice(waiting, 200)):
            for record in records:
                sequencer.feed(record.offset, record.key, record.value, record.timestamp / 1000)
            entries, dead = sequencer.drain()
            for name, partitions, entry in entries:
                for number in partitions:
                    self.session.append(LOG, name.encode(), pack(entry), number).get()
            for letter in dead:
                key = str(letter.offset).encode()
                self.session.append(DEAD, key, msgspec.json.encode(letter)).get()
        return sequencer.registry

    def _erased_users(self, number: int) -> Iterator[str]:
        for record in self.session.read(LOG, 0, number):
            with suppress(TagreuseError):  # The rebuild judges what can't be read.
                entry: Entry = unpack(record.value or b"", Entry)
                for change in entry.changes if isinstance(entry, Changes) else ():
                    if isinstance(change, EraseUser):
                        yield change.user

    def _append_snapshots(self, number: int, cut: int, registry: Registry) -> None:
        with tempfile.TemporaryDirectory() as folder:
            partition = Partition(number, Path(folder, "state"))
            partition.open(registry, self.session.bounds(LOG, number)[0], cut)
            try:
                for record in self.session.read(LOG, 0, number):
                    key, value = record.key or b"", record.value or b""
                    for _ in partition.apply(record.offset, key, value, registry):
                        pass
                next_offset = cut
                for shard in partition.shards.values():
                    if shard.error:
                        raise TagreuseError(
                            f"Nothing was purged, as the run {shard.name} can't be rebuilt from "
                            f"the log. {shard.error}"
                        )
                    log.info(f"Rebuilt the run {shard.name} on partition {number}.")
                    for part in shard.snapshot():
                        sent = self.session.append(LOG, shard.name.encode(), pack(part), number)
                        if sent.get().offset != next_offset:
                            raise TagreuseError("Nothing was purged: a worker wrote to the log.")
                        next_offset += 1
            finally:
                partition.close()

    def _keep_other_dead_letters(self, cut: int, erased: set[str]) -> None:
        kept = [
            (record.key, record.value)
            for record in self.session.read(DEAD, 0)
            if record.offset < cut and not _concerns(record.value or b"", erased)
        ]
        for key, value in kept:
            self.session.append(DEAD, key, value).get()


class _Owned(msgspec.Struct):
    user: str | int


def _concerns(raw_letter: bytes, users: set[str]) -> bool:
    """Whether a dead letter is one of these users', or is none at all."""
    try:
        message = msgspec.json.decode(raw_letter, type=DeadLetter).message or ""
    except ValueError:
        return True
    try:
        return str(msgspec.json.decode(message, type=_Owned).user) in users
    except (ValueError, RecursionError):
        return any(user in message or json.dumps(user) in message for user in users)
