"""Scoring on several cores in one process, by running a run's shards in threads."""

from concurrent.futures import ThreadPoolExecutor

from tagreuse_state.algorithms import FORMULAS
from tagreuse_state.engine import Engine, OnRanked
from tagreuse_state.pacing import threads
from tagreuse_state.posts import Posts
from tagreuse_state.protocols import Stream
from tagreuse_state.ranking import Rankings
from tagreuse_state.settings import Settings

MOST_SHARDS = 4
MOST_POSTS_HELD = 4_000_000
"""By all shards together, as each keeps the whole state."""


def shards_for(settings: Settings, stream: Stream) -> int:
    """Shards divide only the scoring, so they pay where it is most of the work."""
    counts = all(choice.name in (*FORMULAS, "cf_u", "cf") for choice in settings.choices)
    alone = settings.study or settings.min_people or settings.plugins or not counts
    if alone or 4 * stream.plan["scored"].sum() < len(stream):
        return 1
    return max(1, min(threads(), MOST_SHARDS, MOST_POSTS_HELD // len(stream)))


class ThreadedEngine(Engine):
    """The first shard, which takes the others through `process`, and holds the outcomes of all."""

    def __init__(self, settings: Settings, shards: int) -> None:
        super().__init__(settings, 0, shards)
        self._others = [Engine(settings, shard, shards) for shard in range(1, shards)]
        for engine in self, *self._others:
            engine.has_spare_core = False

    def keep_only_what_is_read(self) -> None:
        super().keep_only_what_is_read()
        for other in self._others:
            other.keep_only_what_is_read()

    def process(self, posts: Posts, on_ranked: OnRanked | None = None) -> list[int]:
        parts: list[Rankings] = []
        for other in self._others:
            other.foreseen = self.foreseen
        earlier = len(self.outcomes.rows)
        with ThreadPoolExecutor(len(self._others)) as pool:
            # The first call may compile, which Ctrl-C can interrupt only in this thread.
            each = pool.map if self.position else map
            others_done = each(lambda other: other.process(posts, parts.append), self._others)
            passed_over = super().process(posts, parts.append)
            list(others_done)
        self.outcomes.take_over([other.outcomes for other in self._others], earlier)
        if on_ranked:
            on_ranked(Rankings.merged(parts))
        return passed_over
