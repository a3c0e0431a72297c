"""The lists themselves, as frames: the engine's, and the hits of those made elsewhere."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagreuse import embedded
from tagreuse.plugins import LIST_SCHEMA
from tagreuse_state.engine import Engine
from tagreuse_state.metrics import LISTED
from tagreuse_state.names import text_of
from tagreuse_state.protocols import Stream
from tagreuse_state.ranking import Rankings
from tagreuse_state.settings import Settings
from tagreuse_state.table import used

MOST_KEPT = 1_000_000
"""Lists, at 120 bytes each. A larger run is repeated if its lists are asked for."""


class EngineLists:
    """Collects what the engine ranks, and turns it into frames on demand."""

    def __init__(self, stream: Stream, settings: Settings) -> None:
        self._stream, self._settings = stream, settings
        self._parts: list[Rankings] = []
        self.affordable = stream.plan["scored"].sum() * len(settings.algorithms) <= MOST_KEPT

    def collect(self, engine: Engine, rankings: Rankings) -> None:
        self._parts.append(rankings)
        self._names = engine.state.text, engine.state.tags

    def frames(self, scored: int) -> Iterator[pl.DataFrame]:
        """Each algorithm's lists for a run that scored this many posts."""
        if not self._parts or sum(len(part.posts) for part in self._parts) < scored:
            self._parts = []
            embedded.run(self._stream, self._settings, on_ranked=self.collect)
        text, tags = self._names
        names = pl.Series([text_of(text, tags, tag) for tag in range(used(tags))])
        posts = np.concatenate([part.posts["post"] for part in self._parts])
        for column in range(len(self._settings.algorithms)):
            listed = np.concatenate([part.tags[:, column] for part in self._parts])
            scores = np.concatenate([part.scores[:, column] for part in self._parts])
            slots, ranks = filled = listed.nonzero()
            columns = [posts[slots], ranks + 1, names.gather(listed[filled]), scores[filled]]
            yield pl.DataFrame(dict(zip(LIST_SCHEMA, columns, strict=True)), LIST_SCHEMA)


def judged(lists: pl.DataFrame, posts: pl.DataFrame) -> pl.DataFrame:
    """The lists of these scored posts, with their users and resources, and `relevant`."""
    answers = posts.lazy().select("post", tag="tags").explode("tag").with_columns(relevant=True)
    return (
        lists.lazy()
        .join(posts.lazy().select("post", "user", "resource"), on="post", maintain_order="left")
        .join(answers, on=["post", "tag"], how="left", maintain_order="left")
        .select(
            "post", "user", "resource", "rank", "tag", "score", pl.col("relevant").is_not_null()
        )
        .collect()
    )


def hits_of(lists: pl.DataFrame, posts: pl.DataFrame) -> NDArray[np.uint16]:
    """Each scored post's word of hits, as the engine would record it."""
    lists = judged(lists, posts)
    bits = lists["relevant"].to_numpy() << (lists["rank"].to_numpy() - 1) | LISTED
    hits = np.zeros(len(posts), np.uint16)
    slots = np.searchsorted(posts["post"].to_numpy(), lists["post"].to_numpy())
    np.bitwise_or.at(hits, slots, bits.astype(np.uint16))
    return hits
