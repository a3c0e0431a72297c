import polars as pl
from hypothesis import strategies as st

from tagreuse_state.engine import Engine
from tagreuse_state.memory.names import text_of
from tagreuse_state.protocols import arrange
from tagreuse_state.settings import Settings, Split

TAGS = ["a", "b", "c", "d", "é", "007", "null", "na", "two words", "j", "k", "l", "m", "n"]
users = st.sampled_from(["ann", "bob", "cy", "dee"])
resources = st.sampled_from([f"r{number}" for number in range(9)])
tag_lists = st.lists(st.sampled_from(TAGS), min_size=1, max_size=7, unique=True)
times = st.one_of(st.integers(0, 5), st.integers(0, 10**9))
post_lists = st.lists(
    st.tuples(users, resources, times, tag_lists),
    min_size=1,
    max_size=30,
    unique_by=lambda post: post[:2],
)
protocols = st.sampled_from(["last", "all", "paper"])


def frame_of(posts):
    frame = pl.DataFrame(posts, ["user", "resource", "time", "tags"], orient="row")
    time = pl.col("time").cast(pl.Float64)
    return frame.with_columns(time, last_row_time=time, spellings="tags", title="resource")


def run(posts, protocol, algorithms, batch_size=1000):
    """The engine after the posts, and each scored post's rankings by algorithm."""
    engine = Engine(Settings(Split(protocol), tuple(algorithms)))
    ranked = []
    for batch in arrange(frame_of(posts), engine.settings.split).batches(batch_size):
        engine.process(batch, lambda rankings: ranked.extend(as_text(engine, rankings)))
    return engine, ranked


def as_text(engine, rankings):
    state = engine.state
    return [
        {
            name: [text_of(state.text, state.tags, tag) for tag in tags if tag]
            for name, tags in zip(engine.settings.algorithms, lists, strict=True)
        }
        for lists in rankings.tags
    ]
