"""Feeding a whole stream to a run in this process, with no broker."""

import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

from tagreuse.evaluating.threaded import ThreadedEngine, shards_for
from tagreuse_state.algorithms.plugins import Plugins
from tagreuse_state.changes import Change
from tagreuse_state.cost import announce_long_run
from tagreuse_state.engine import Engine
from tagreuse_state.errors import TagreuseError
from tagreuse_state.pacing import CheckpointClock
from tagreuse_state.prefetch import prefetched
from tagreuse_state.protocols import Stream
from tagreuse_state.ranking import Rankings
from tagreuse_state.settings import Settings
from tagreuse_state.storage.erasures import Source
from tagreuse_state.storage.run import HALF_BUILT, Run
from tagreuse_state.storage.store import Note

_SLICE_SECONDS = 0.25
"""Short enough for progress and Ctrl-C to show."""


def run(
    stream: Stream,
    settings: Settings,
    *,
    plugins: Plugins | None = None,
    folder: Path | None = None,
    simulated: bool = False,
    source: Source | None = None,
    vocabulary: Change | None = None,
    on_progress: Callable[[int], None] | None = None,
    on_ranked: Callable[[Engine, Rankings], None] | None = None,
) -> Engine:
    """The engine after the whole stream. With a folder it checkpoints there, and resumes."""
    if folder:
        run = _resumed(folder, stream, settings, plugins or {}, simulated)
        run.note.source = source or run.note.source
    else:
        shards = shards_for(settings, stream)
        engine = ThreadedEngine(settings, shards) if shards > 1 else Engine(settings)
        engine.keep_only_what_is_read()
        run = Run(engine, Note(), None, plugins or {})
    engine, clock = run.engine, CheckpointClock()
    engine.foreseen = len(stream)
    announce_long_run(settings, stream, engine.position)
    ranked = partial(on_ranked, engine) if on_ranked else None
    with closing(run), ThreadPoolExecutor(1) as writer:
        written = writer.submit(lambda: None)
        for posts in prefetched(map(engine.read, stream.batches(start=engine.position))):
            for work in run.slices_of_posts(posts, lambda: _SLICE_SECONDS, on_ranked=ranked):
                clock.steps += work()
                if on_progress:
                    on_progress(engine.position)
                if folder and (clock.is_due() or engine.position == len(stream)):
                    written.result()
                    (folder / HALF_BUILT).touch()
                    written, clock = writer.submit(run.capture()), CheckpointClock()
        written.result()
        if folder and vocabulary and settings.split.protocol != "paper":
            run.apply([vocabulary])
            run.capture()()
        if folder:
            (folder / HALF_BUILT).unlink(missing_ok=True)
    return engine


def _resumed(
    folder: Path, stream: Stream, settings: Settings, plugins: Plugins, simulated: bool
) -> Run:
    run = Run.open(folder, settings, plugins)
    note, stored = run.note, run.engine
    changed = " and ".join(stored.settings.differences(settings))
    if changed or (stored.position and note.fingerprint != stream.fingerprint):
        run.close()
        held = (
            f"other settings for {changed}"
            if changed
            else "other data"
            if note.fingerprint
            else "live posts"
        )
        raise TagreuseError(f"{folder} holds a run with {held}; choose another run name or folder")
    note.fingerprint, note.simulated = stream.fingerprint, note.simulated or simulated
    if plugins and run.store:  # Their code may have changed since.
        run, note.steps = Run(Engine(settings), note, run.store, plugins), 0
    elif stored.position:
        logging.getLogger("tagreuse").info(
            f"Resuming from {folder}, after {stored.position:,} of {len(stream):,} posts."
        )
    if stored.position < len(stream):
        (folder / HALF_BUILT).touch()
    return run
