"""Goes on in a posts topic that was deleted and created again.

Nobody can tell what the old one held that no worker had read, so this is a person's decision.
"""

from collections.abc import Iterable

from streams.kafka.records import Batch, Changes, Divider, Entry
from streams.kafka.registry import Registry
from streams.kafka.session import Session
from streams.kafka.topics import POSTS
from tagreuse_state.posts import Posts


def recover(session: Session) -> bool:
    """Say whether there was anything to do."""
    registry, topics = session.last_copy(), session.topics
    recreated = registry.topic_ids.get(POSTS, topics.ids[POSTS]) != topics.ids[POSTS]
    if recreated:
        registry.topic_ids[POSTS] = topics.ids[POSTS]
    registry.bind(topics, session.cluster)
    if recreated:
        session.lookout.check_no_workers()
        logs = [session.entries(number) for number in range(topics.partitions)]
        catch_up(registry, logs)
        registry.origin = registry.position
        registry.record_bytes = min(registry.record_bytes, topics.record_bytes)
        session.save(registry)
    return recreated


def catch_up(registry: Registry, logs: Iterable[Iterable[Entry]]) -> None:
    """A sequencer writes the log before it saves the registry. Shards would take new posts for
    repeats, if those were given the numbers that it has used since."""
    reached: dict[tuple[int, int], int] = {}
    for number, entries in enumerate(logs):
        for entry in entries:
            if not isinstance(entry, Divider):
                registry.position = max(registry.position, entry.run + 1)
            if isinstance(entry, Batch | Changes):
                items = Posts.decode(entry.posts) if isinstance(entry, Batch) else entry.changes
                place = entry.run, number
                reached[place] = max(reached.get(place, 0), entry.first + len(items))
    for run in registry.runs.values():
        steps = {max(run.steps, reached.get((run.id, number), 0)) for number in run.partitions}
        if len(steps) > 1:
            run.error = run.error or (
                "The posts topic was deleted when only some of its shards had its last posts. "
                "Delete the run and send its posts again."
            )
        run.steps = max(steps, default=run.steps)
        if run.plan.replay and run.steps == run.plan.replay.posts:
            run.finished = True
