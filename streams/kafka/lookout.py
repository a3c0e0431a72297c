"""What a reader can't see: that a topic is another by now, what a transaction hides, who works."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, suppress
from functools import cached_property
from typing import Any, NamedTuple

from kafka import KafkaAdminClient, KafkaConsumer, TopicPartition
from kafka.admin import MemberToRemove, OffsetSpec
from kafka.errors import (
    AuthorizationError,
    GroupAuthorizationFailedError,
    GroupIdNotFoundError,
    KafkaError,
    KafkaTimeoutError,
    TopicAuthorizationFailedError,
    UnknownMemberIdError,
    for_code,
)

from streams.kafka.cluster import Cluster
from streams.kafka.topics import MAX_RECORD_BYTES, POSTS, RETENTION, ensure_topics, lacks_right
from tagreuse_state.errors import TagreuseError

PATIENCE_SECONDS = 60
"""How long a broker that was there may be away."""
NEWS_SECONDS = 3
"""How long a broker may take to hear of a new topic."""


class HeldBack(NamedTuple):
    """The posts topic from its oldest open transaction on. No run gets any of it yet."""

    start: int = 0
    end: int = 0
    """The topic's true end."""
    messages: Mapping[str, int] = {}
    """By run."""


def patiently[T](ask: Callable[[], T]) -> T:
    """The admin client doesn't ask again by itself."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            return ask()
        except KafkaError as error:
            if isinstance(error, AuthorizationError) or time.monotonic() > deadline:
                raise
        time.sleep(0.2)


class Lookout(ExitStack):
    """Entering it creates the topics that are missing."""

    def __init__(self, cluster: Cluster) -> None:
        super().__init__()
        self.cluster = cluster
        self._posts = TopicPartition(cluster.topic(POSTS), 0)
        self._held = HeldBack()

    def __enter__(self) -> Lookout:
        with ExitStack() as connecting:
            client = self.cluster.client(KafkaAdminClient, metadata_max_age_ms=10_000)
            self.admin = connecting.enter_context(client)
            self.topics = patiently(lambda: ensure_topics(self.cluster, self.admin))
            self.push(connecting.pop_all())
        return self

    def check_topics(self, roles: Iterable[str] = RETENTION) -> None:
        """Clients go by name, and would read on in a new topic from their place in the old one."""
        ids = {self.cluster.topic(role): self.topics.ids[role] for role in roles}
        deadline = time.monotonic() + NEWS_SECONDS
        while other := [
            topic
            for topic in self.admin.describe_topics(list(ids))
            if str(topic["topic_id"]) != ids[topic["name"]]
        ]:
            name, code = other[0]["name"], other[0]["error_code"]
            if for_code(code) is TopicAuthorizationFailedError:
                raise TagreuseError(lacks_right("Describe", f"topic {name}"))
            if not code or time.monotonic() > deadline:
                raise TagreuseError(f"The topic {name} was deleted meanwhile. Start again.")
            time.sleep(0.1)

    def held_back(self) -> HeldBack:
        self.check_topics([POSTS])
        # In this order, or what arrives between the two would seem to be held back.
        end, start = map(self._end, ("read_uncommitted", "read_committed"))
        counted = self._held if self._held.start == start else HeldBack(start, start)
        messages = Counter(counted.messages)
        if counted.end < end:
            messages.update(self._keys(counted.end, end))
        self._held = HeldBack(start, max(end, counted.end), messages)
        return self._held

    def check_no_workers(self) -> None:
        """A list of the groups won't do: Kafka leaves out those that one may not describe."""
        name = self.cluster.prefix

        def members() -> Any:
            group = self.admin.describe_groups([name])[name]
            if group["error"] and GroupIdNotFoundError.__name__ not in group["error"]:
                raise KafkaError(group["error"])  # It comes as text, which could pass for nobody.
            return group["members"]

        try:
            if patiently(members):
                raise TagreuseError("Workers are running. Stop them all, and try again.")
        except GroupAuthorizationFailedError as error:
            cause = lacks_right("Describe", f"group {name}")
            raise TagreuseError(f"Can't tell whether workers are running. {cause}") from error

    def check_may_join(self) -> None:
        """Faust would wait in silence. To remove nobody from the group takes the same right."""
        name = self.cluster.prefix

        def remove_nobody() -> None:
            with suppress(GroupIdNotFoundError, UnknownMemberIdError):
                self.admin.remove_group_members(name, [MemberToRemove("nobody")])

        try:
            patiently(remove_nobody)
        except GroupAuthorizationFailedError as error:
            raise TagreuseError(lacks_right("Read", f"group {name}")) from error

    def _end(self, isolation: str) -> int:
        found = self.admin.list_partition_offsets({self._posts: OffsetSpec.LATEST}, isolation)
        return int(found[self._posts].offset)

    def _keys(self, start: int, end: int) -> Counter[str]:
        keys: Counter[str] = Counter()
        self._uncommitted.seek(self._posts, start)
        while start < end:
            records = self._uncommitted.poll(timeout_ms=2000).get(self._posts, [])
            keys.update(
                it.key[:100].decode(errors="replace")
                for it in records
                if it.key and it.offset < end
            )
            before, start = start, self._uncommitted.position(self._posts)
            if start == before:
                raise KafkaTimeoutError(f"no records came from {self._posts.topic}")
        return keys

    @cached_property
    def _uncommitted(self) -> Any:
        consumer = self.enter_context(reader(self.cluster, "read_uncommitted"))
        consumer.assign([self._posts])
        return consumer


def reader(cluster: Cluster, isolation: str) -> Any:
    return cluster.client(
        KafkaConsumer,
        enable_auto_commit=False,
        allow_auto_create_topics=False,
        auto_offset_reset="none",  # Or it would skip to the end.
        isolation_level=isolation,
        fetch_max_wait_ms=100,
        max_partition_fetch_bytes=MAX_RECORD_BYTES,
    )
