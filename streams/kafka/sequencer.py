"""Turns the posts topic into the log: it validates, numbers and places every record.

The worker's sequencing agent runs it, and so does any command that needs to know the runs as they
are now, whether or not a worker has caught up.
"""

import logging
from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import msgspec

from streams.kafka.cluster import Cluster
from streams.kafka.records import (
    MAGIC,
    Batch,
    Changes,
    Command,
    DeadLetter,
    Delete,
    Divider,
    End,
    Entry,
    Opening,
    Plan,
    Start,
    pack,
    unpack,
)
from streams.kafka.registry import Registered, Registry
from streams.kafka.topics import DEAD, ERASURES, POSTS, TARGET_RECORD_BYTES
from tagreuse_state.changes import Change, EraseUser, Post, creates_run, decode_change
from tagreuse_state.content.sentences import embedded, most_meaning_bytes
from tagreuse_state.errors import TagreuseError, printable
from tagreuse_state.limits import MAX_MESSAGE_BYTES, MAX_RUNS, MIN_PEOPLE
from tagreuse_state.posts import Posts
from tagreuse_state.settings import LIVE_SETTINGS, check_run_name
from tagreuse_state.storage.erasures import Erasure, digest

MAX_PLAN_BYTES, MAX_PLANS_BYTES = 16_384, 2 << 20
"""Of one, and of all that differ. The registry must fit in a record."""
_MOST_EARLY_REJECTS = 200
LIVE_PLAN = Plan(LIVE_SETTINGS)

Messages = list[tuple[bytes, bytes]]
"""Keys and values."""


class Routed(NamedTuple):
    name: str
    partitions: list[int]
    entry: Entry


class Sequencer:
    def __init__(self, registry: Registry, min_people: int = MIN_PEOPLE) -> None:
        self.registry, self._min_people = registry, min_people
        self._erasures: list[Erasure] = []
        self._entries: list[Routed] = []
        self._dead: list[DeadLetter] = []
        self._filling: dict[int, tuple[Changes, int]] = {}
        self._unembedded: list[tuple[Changes, str]] = []

    @classmethod
    def resume(cls, registry: Registry, start: int, end: int, cluster: Cluster) -> Self:
        """`start` and `end` bound the posts topic, and are newer than `registry`."""
        if registry.offset > end:
            raise TagreuseError(
                f"Kafka has lost records: {cluster.topic(POSTS)} ends at {end:,}, but had been "
                f"read to {registry.offset:,}. Delete all {cluster.topic('*')} topics."
            )
        sequencer = cls(registry, cluster.min_people)
        if start > registry.offset:
            sequencer.skip_to(start)
        return sequencer

    def sequence(self, records: Iterable[Any]) -> tuple[dict[int, Messages], dict[str, Messages]]:
        """Take Kafka's next records. Return what must be sent before the registry is saved: the
        entries for each partition of the log, and the messages for other topics, by role."""
        for record in records:
            self.feed(record.offset, record.key, record.value, record.timestamp / 1000)
        for changes, model in self._unembedded:
            changes.changes = _embedded_if_possible(changes.changes, model)
        entries, dead, erasures = self.drain()
        log: dict[int, Messages] = {}
        for name, partitions, entry in entries:
            message = name.encode(), pack(entry)
            for partition in partitions:
                log.setdefault(partition, []).append(message)
        return log, {
            DEAD: [(str(it.offset).encode(), msgspec.json.encode(it)) for it in dead],
            ERASURES: [(it.digest.encode(), msgspec.json.encode(it)) for it in erasures],
        }

    def feed(self, offset: int, key: bytes | None, value: bytes | None, time: float) -> None:
        """Take the next record of the posts topic. `time` is when Kafka appended it."""
        name, position = None, self.registry.origin + offset
        try:
            if not key:
                raise TagreuseError("it has no key; the key must be the run's name")
            name = check_run_name(key[:1000].decode(errors="replace"))
            if not value:
                raise TagreuseError("it is empty")
            if value.startswith(MAGIC):
                self._command(name, position, unpack(value, Command))
            else:
                self._change(name, position, value, time)
        except MemoryError:
            raise
        except Exception as error:  # Or one unforeseen message would stop every worker for good.
            why = str(error) if isinstance(error, TagreuseError) else repr(error)
            self._reject(name, position, value or b"", time, printable(why[:2000]))
        self.pass_over(offset + 1)

    def pass_over(self, offset: int) -> None:
        self.registry.position = self.registry.origin + offset

    def skip_to(self, offset: int) -> None:
        """The records before `offset` are gone, unread. Any unfinished run may have had some."""
        self.registry.lost = (self.registry.position, self.registry.origin + offset)
        self.pass_over(offset)
        for run in self.registry.runs.values():
            if not run.finished:
                run.error = run.error or self._gap()

    def drain(self) -> tuple[list[Routed], list[DeadLetter], list[Erasure]]:
        output = self._entries, self._dead, self._erasures
        self._entries, self._dead, self._erasures, self._filling = [], [], [], {}
        self._unembedded = []
        return output

    def _command(self, name: str, position: int, command: Command) -> None:
        run = self.registry.runs.get(name)
        match command:
            case Start(plan) if run is None:
                check_plan(plan, self.registry)
                self._start(name, position, plan)
            case Start(plan) if run is not None:
                check_same_plan(name, run.plan, plan)
            case Batch() if run is None and command.run in range(*self.registry.lost):
                self._check_room()
                self.registry.runs[name] = Registered(command.run, LIVE_PLAN, [], error=self._gap())
            case Batch() if run is not None and run.id == command.run:
                self._batch(name, run, command)
            case End() if run is not None:
                if run.replaying:
                    raise TagreuseError("a replay ends with its last post")
                run.finished = True
            case Delete():
                self.registry.runs.pop(name, None)
                self.registry.early_rejects.pop(name, None)
            case Divider():
                pass
            case _:
                raise TagreuseError("its run was deleted, or never started")

    def _start(self, name: str, position: int, plan: Plan) -> Registered:
        self._check_room()
        run = Registered(position, plan, self.registry.place(plan.shards))
        run.rejected = self.registry.early_rejects.pop(name, 0)
        run.finished = plan.replay is not None and not run.replaying
        self.registry.runs[name] = run
        self._entries.append(Routed(name, run.partitions, Opening(run.id, plan, run.partitions)))
        return run

    def _batch(self, name: str, run: Registered, batch: Batch) -> None:
        if len(batch.posts) > self.registry.batch_bytes:
            raise TagreuseError(f"a batch may take {self.registry.batch_bytes:,} bytes")
        end = batch.first + len(Posts.decode(batch.posts))
        if run.plan.replay is None or batch.first < 0 or end > run.plan.replay.posts:
            raise TagreuseError("its posts are not part of the run's replay")
        if run.error or end <= run.steps:
            return
        if batch.first > run.steps:
            raise TagreuseError(f"it starts at post {batch.first:,}, but {run.steps:,} is next")
        self._entries.append(Routed(name, run.partitions, batch))  # Shards skip any overlap.
        run.steps = end
        run.finished = not run.replaying

    def _change(self, name: str, position: int, value: bytes, time: float) -> None:
        change = decode_change(value, time)
        if name not in self.registry.runs and not creates_run([change]):
            raise TagreuseError("there is no such run, and only a post or a vocabulary starts one")
        run = self.registry.runs.get(name) or self._start(name, position, LIVE_PLAN)
        check_takes_changes(run)
        changes, size = self._filling.get(run.id, (None, 0))
        if changes is None or size >= TARGET_RECORD_BYTES:
            changes, size = Changes(run.id, run.steps, [], [], self._min_people), 0
            self._entries.append(Routed(name, run.partitions, changes))
            if model := run.plan.settings.model:
                self._unembedded.append((changes, model))
        changes.changes.append(change)
        changes.positions.append(position)
        run.simulated |= isinstance(change, Post) and change.simulated
        if isinstance(change, EraseUser):
            self._erasures.append(Erasure(digest(run.lineage(name), change.user), run.steps))
        self._filling[run.id] = changes, size + len(value) + _added_bytes(change, run)
        run.steps += 1
        run.finished = False

    def _reject(self, name: str | None, position: int, value: bytes, time: float, why: str) -> None:
        live = not value.startswith(MAGIC)
        text = value[:MAX_MESSAGE_BYTES].decode(errors="backslashreplace") if live else None
        self._dead.append(DeadLetter(why, name, position, time, len(value), text))
        registry = self.registry
        registry.rejected += 1
        if name in registry.runs:
            registry.runs[name].rejected += 1
        elif name is not None and live:
            registry.early_rejects[name] = registry.early_rejects.get(name, 0) + 1
            if len(registry.early_rejects) > _MOST_EARLY_REJECTS:
                del registry.early_rejects[next(iter(registry.early_rejects))]

    def _check_room(self) -> None:
        if len(self.registry.runs) >= MAX_RUNS:
            raise TagreuseError(f"there are already {MAX_RUNS:,} runs, which is the limit")

    def _gap(self) -> str:
        first, end = (it - self.registry.origin for it in self.registry.lost)
        return (
            f"There is a gap in the posts topic: offsets {first:,} to {end - 1:,} were deleted "
            "before a worker had read them. Delete the run and send its posts again."
        )


def _added_bytes(change: Change, run: Registered) -> int:
    """At most. As MessagePack, a number can take more room than as JSON."""
    if not isinstance(change, Post):
        return 0
    return most_meaning_bytes(change) if run.plan.settings.model else 9 * len(change.vector or ())


def _embedded_if_possible(changes: list[Change], model: str) -> list[Change]:
    """A post without its vector is better than one that is lost, or that holds up every run."""
    try:
        return embedded(changes, model)
    except TagreuseError as error:
        logging.getLogger("tagreuse").error(f"Posts go in without vectors, as {error}")
        return embedded(changes, None)


def check_plan(plan: Plan, registry: Registry) -> None:
    if not 1 <= plan.shards <= registry.partitions:
        raise TagreuseError(
            f"A run can have 1 to {registry.partitions} shards, one for each partition of the log. "
            "TAGREUSE_PARTITIONS sets that number when the topics are created."
        )
    if not plan.settings.names or len(msgspec.msgpack.encode(plan)) > MAX_PLAN_BYTES:
        raise TagreuseError(f"Settings must name an algorithm, in at most {MAX_PLAN_BYTES:,} bytes")
    plans = {plan, *(run.plan for run in registry.runs.values())}
    if len(msgspec.msgpack.encode(plans)) > MAX_PLANS_BYTES:
        raise TagreuseError("There are too many runs with settings or data of their own.")


def check_same_plan(name: str, existing: Plan, asked: Plan) -> None:
    fingerprints = {plan.replay and plan.replay.fingerprint for plan in (existing, asked)}
    if changed := existing.settings.differences(asked.settings):
        values = {k: ",".join(it) if isinstance(it, tuple) else it for k, it in changed.items()}
        difference = f"other settings ({'; '.join(f'{k} {it}' for k, it in values.items())})"
    elif len(fingerprints) > 1:
        difference = f"other data ({existing.replay.source if existing.replay else 'live posts'})"
    elif existing.shards != asked.shards:
        difference = f"another number of shards ({existing.shards})"
    else:
        return
    raise TagreuseError(
        f"The run {name} already exists with {difference}. "
        f"Choose another name, or remove it with `tagreuse runs delete {name}`."
    )


def check_takes_changes(run: Registered) -> None:
    if run.error:
        raise TagreuseError(f"its run has stopped. {run.error}")
    if run.replaying:
        raise TagreuseError("its run is still being replayed")
    run.plan.settings.check_takes_changes()
