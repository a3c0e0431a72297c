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
from producers.kafka.records import Changes, DeadLetter, Delete, Divider, Entry, pack, unpack
from producers.kafka.registry import Registry
from producers.kafka.sequencer import Sequencer
from producers.kafka.session import Session, connect
from producers.kafka.topics import DEAD, LOG, POSTS, RUNS, configurations, configure
from streams.partition import Partition
from tagreuse_state.changes import EraseUser
from tagreuse_state.errors import TagreuseError

log = logging.getLogger("tagreuse")

_KEY = b"purge"
_ROLL = {"segment.ms": "100"}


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
        self._keep_other_dead_letters(erased)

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
        own = configurations(self.admin, [topic], "modified")[topic]
        before = {key: own[key] for key in _ROLL if key in own}
        configure(self.admin, topic, _ROLL)
        try:
            time.sleep(2)  # For every replica to hear of it, and for the present files to age.
            sent = [self.session.append(role, _KEY, pack(Divider()), it) for it in partitions]
            return [future.get().offset + 1 for future in sent]
        finally:
            if before and before != _ROLL:  # A purge that was killed here may have left its own.
                configure(self.admin, topic, before)
            else:
                self.admin.reset_configs([ConfigResource("topic", topic, _ROLL)])

    def _sequence(self, cut: int) -> Registry:
        """Do the sequencing agent's work up to here. Later posts wait for the workers."""
        registry = self.session.saved_registry()
        sequencer = Sequencer.resume(registry, *self.session.bounds(POSTS), self.cluster)
        waiting = self.session.read(POSTS, registry.position, including=cut - 1)
        waiting = itertools.takewhile(lambda record: record.offset < cut, waiting)
        while records := list(itertools.islice(waiting, 200)):
            entries, letters = sequencer.sequence(records)
            for number, messages in entries.items():
                self._send(LOG, messages, number)
            self._send(DEAD, letters)
        return registry

    def _send(self, role: str, messages: Iterable[tuple[bytes, bytes]], number: int = 0) -> None:
        for key, value in messages:
            self.session.append(role, key, value, number).get()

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
                    partition.apply(record.offset, key, value, registry)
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

    def _keep_other_dead_letters(self, erased: set[str]) -> None:
        """Append again those that are to stay. Kafka takes them for new, so their age is ours to
        judge, or regular purges would keep them for ever."""
        topic = self.cluster.topic(DEAD)
        retention = int(configurations(self.admin, [topic])[topic]["retention.ms"]) / 1000
        deleted_at = self._deletions()
        kept = {}
        for record in self.session.read(DEAD, 0):
            with suppress(ValueError):  # It is no letter.
                letter = msgspec.json.decode(record.value or b"", type=DeadLetter)
                expired = 0 <= retention < time.time() - letter.time
                of_deleted_run = letter.offset < deleted_at.get(letter.run, 0)
                if not (expired or of_deleted_run or _concerns(letter.message or "", erased)):
                    kept[record.key] = record.value
        self._send(DEAD, kept.items())

    def _deletions(self) -> dict[str | None, int]:
        """By name: where on the posts topic a run was last deleted."""
        deletion = pack(Delete())
        return {
            record.key.decode(errors="replace"): record.offset
            for record in self.session.read(POSTS, 0)
            if record.key and record.value == deletion
        }


class _Owned(msgspec.Struct):
    user: str | int


def _concerns(message: str, users: set[str]) -> bool:
    try:
        return str(msgspec.json.decode(message, type=_Owned).user) in users
    except (ValueError, RecursionError):
        return any(user in message or json.dumps(user) in message for user in users)
