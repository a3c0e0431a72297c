"""Running a stream through the engine in this process, with no broker."""

import logging
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from msgspec.structs import asdict

from producers.prefetch import prefetched
from tagreuse.evaluating.threaded import ThreadedEngine, shards_for
from tagreuse_state.cost import announce_long_run
from tagreuse_state.engine import Engine
from tagreuse_state.errors import TagreuseError
from tagreuse_state.posts import SCORED
from tagreuse_state.protocols import Stream
from tagreuse_state.ranking import Rankings
from tagreuse_state.settings import Settings

CHECKPOINT_SECONDS = 2.0
CHECKPOINT_POSTS = 30_000
"""Sooner after this many: a small checkpoint is written while the engine goes on."""
_STEP_SECONDS = 0.25
_FIRST_POSTS = 1024
_FEWEST_SCORED, _MOST_SCORED = 64, 4096

OnRanked = Callable[[Engine, Rankings], None]


def run(
    stream: Stream,
    settings: Settings,
    *,
    folder: Path | None = None,
    simulated: bool = False,
    on_progress: Callable[[int], None] | None = None,
    on_ranked: OnRanked | None = None,
) -> Engine:
    """The engine after the whole stream. With a folder it checkpoints there, and resumes."""
    if folder is None:
        shards = shards_for(settings, stream)
        engine = ThreadedEngine(settings, shards) if shards > 1 else Engine(settings)
        for _ in _steps(engine, stream, on_progress, on_ranked):
            pass
        return engine

    from tagreuse_state.storage.live import HALF_BUILT, LIVE, SIMULATED
    from tagreuse_state.storage.store import Store

    fingerprint = stream.fingerprint.encode() + SIMULATED * simulated
    with Store(folder) as store:
        engine, note = store.load() or (Engine(settings), fingerprint)
        if engine.settings != settings or note != fingerprint:
            data = "live posts" if note.startswith(LIVE) else "other data"
            raise TagreuseError(
                f"{folder} holds a run with {_other_settings(engine.settings, settings) or data}; "
                "choose another run name or folder"
            )
        if engine.position:
            logging.getLogger("tagreuse").info(
                f"Resuming from {folder}, after {engine.position:,} of {len(stream):,} posts."
            )
        if engine.position < len(stream):
            (folder / HALF_BUILT).touch()
        with ThreadPoolExecutor(1) as writer:
            written = writer.submit(lambda: None)
            for _ in _checkpoints_due(_steps(engine, stream, on_progress, on_ranked), len(stream)):
                written.result()
                written = writer.submit(store.write, store.capture(engine, fingerprint))
            written.result()
        (folder / HALF_BUILT).unlink(missing_ok=True)
    return engine


def _checkpoints_due(positions: Iterator[int], end: int) -> Iterator[None]:
    saved_at, saved = time.monotonic(), 0
    for position in positions:
        late = time.monotonic() - saved_at > CHECKPOINT_SECONDS
        if late or position - saved > CHECKPOINT_POSTS or position == end:
            yield
            saved_at, saved = time.monotonic(), position


def _other_settings(stored: Settings, asked: Settings) -> str:
    old, new = (asdict(it) | asdict(it.split) for it in (stored, asked))
    changed = " and ".join(name for name in old if name != "split" and old[name] != new[name])
    return changed and f"other settings for {changed}"


def _steps(
    engine: Engine,
    stream: Stream,
    on_progress: Callable[[int], None] | None,
    on_ranked: OnRanked | None,
) -> Iterator[int]:
    """Process the rest of the stream in steps short enough for progress and Ctrl-C to show.

    Learning and scoring can each be the slow part, so a step has a limit on each. The cost of
    learning a post is steady, while that of scoring one grows with the state.
    """
    announce_long_run(engine.settings, stream, engine.position)
    most_posts, most_scored = _FIRST_POSTS, _FEWEST_SCORED
    for posts in prefetched(stream.batches(start=engine.position)):
        scored = np.flatnonzero(posts.columns.flags & SCORED)
        start = 0
        while start < len(posts):
            coming = scored[np.searchsorted(scored, start) :]
            by_scoring = coming[most_scored] if len(coming) > most_scored else len(posts)
            stop = min(start + most_posts, by_scoring)
            began = time.monotonic()
            step = posts.slice(start, stop)
            engine.process(step, on_ranked and (lambda rankings: on_ranked(engine, rankings)))
            if time.monotonic() - began > _STEP_SECONDS:
                most_scored = max(most_scored // 2, _FEWEST_SCORED)
            elif len(step) == most_posts:
                most_posts *= 2
            elif stop < len(posts):
                most_scored = min(most_scored * 2, _MOST_SCORED)
            start = stop
            if on_progress:
                on_progress(engine.position)
            yield engine.position
