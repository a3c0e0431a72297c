"""What an evaluation keeps of the engine's run."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
import polars as pl

from tagreuse.evaluating import feeding
from tagreuse.evaluating.arranged import Arranged
from tagreuse.evaluating.judging import LIST_SCHEMA
from tagreuse.presenting.progress import progress_bar
from tagreuse_state.algorithms.plugins import Plugins
from tagreuse_state.compiled.table import Table, used
from tagreuse_state.engine import Engine
from tagreuse_state.memory.names import strings_of
from tagreuse_state.metrics import LONGEST_LIST
from tagreuse_state.ranking import Rankings
from tagreuse_state.settings import Settings
from tagreuse_state.storage.erasures import Source
from tagreuse_state.tally import summarise

MOST_KEPT = 10_000_000
"""Places in lists, at 12 bytes each. A larger run is repeated if its lists are asked for."""
RUNS_AT_ONCE = min(os.cpu_count() or 1, 4)


class Ranked:
    def __init__(
        self,
        arranged: Arranged,
        settings: Settings,
        plugins: Plugins,
        on_progress: Callable[[int], None] | None,
        folder: Path | None = None,
    ) -> None:
        self.arranged, self.settings = arranged, settings
        self._plugins = plugins
        self._run = partial(feeding.run, arranged.stream, settings, plugins=plugins)
        self._lists = Lists()
        keep = arranged.scored * len(settings.rows) * settings.list_length <= MOST_KEPT
        head = arranged.describe()
        engine = self._run(
            folder=folder,
            simulated=arranged.dataset.simulated,
            source=msgspec.convert(head, Source),
            vocabulary=arranged.dataset.vocabulary,
            on_progress=on_progress,
            on_ranked=self._lists.add if keep else None,
        )
        self.scored = engine.outcomes.rows
        self.hits = [
            book.rows["hits"] for book in (engine.outcomes, engine.served) if len(book.rows)
        ]
        self.users = engine.state.posts.rows["user"][self.scored["post"]]
        self.summary = head | summarise(settings, [engine.tally()])
        for model in engine.models:
            for key, found in model.findings().items():
                self.summary.setdefault(key, {})[settings.names[min(model.columns)]] = found

    @property
    def plan(self) -> pl.DataFrame:
        """The scored posts' rows of the stream's plan."""
        return self.arranged.stream.plan[pl.Series(self.scored["post"] - 1)]

    def with_longer_lists(self) -> Ranked:
        settings = msgspec.structs.replace(self.settings, list_length=LONGEST_LIST)
        with progress_bar("Evaluating", len(self.arranged.stream)) as on_progress:
            return Ranked(self.arranged, settings, self._plugins, on_progress)

    def lists(self) -> Iterator[pl.DataFrame]:
        """Each algorithm's."""
        if len(self._lists) < len(self.scored):
            self._lists = Lists()
            self._run(on_ranked=self._lists.add)
        return self._lists.frames()


class Lists:
    """Collects a run's rankings."""

    def __init__(self) -> None:
        self._parts: list[Rankings] = []
        self._in_words: dict[int, list[pl.DataFrame]] = {}
        self._names: tuple[Table, Table]
        """The text and the tags: all that `frames` needs of the engine."""

    def __len__(self) -> int:
        return sum(len(part.posts) for part in self._parts)

    def add(self, engine: Engine, rankings: Rankings) -> None:
        self._parts.append(rankings)
        self._names = engine.state.text, engine.state.tags
        for model in engine.plugged_in:
            frame = pl.DataFrame(model.listed, LIST_SCHEMA, orient="row")
            self._in_words.setdefault(model.column, []).append(frame)

    def frames(self) -> Iterator[pl.DataFrame]:
        """By column, following `LIST_SCHEMA`."""
        text, tags = self._names
        names = pl.Series(strings_of(text, tags, np.arange(used(tags))))
        posts = np.concatenate([part.posts["post"] for part in self._parts])
        for column in range(self._parts[0].tags.shape[1]):
            if column in self._in_words:
                yield pl.concat(self._in_words[column])
                continue
            listed = np.concatenate([part.tags[:, column] for part in self._parts])
            scores = np.concatenate([part.scores[:, column] for part in self._parts])
            slots, ranks = filled = listed.nonzero()
            columns = [posts[slots], ranks + 1, names.gather(listed[filled]), scores[filled]]
            yield pl.DataFrame(dict(zip(LIST_SCHEMA, columns, strict=True)), LIST_SCHEMA)


def run_together(
    streams: Sequence[Arranged], algorithms: tuple[str, ...], plugins: Plugins
) -> list[Ranked]:
    """Make several runs at once, which kernels allow by releasing the GIL."""
    # Compile here, where Ctrl-C can interrupt it.
    Engine(Settings(streams[0].split, algorithms)).process(next(streams[0].stream.batches(1)))
    done, abandoned = [0] * len(streams), threading.Event()

    def run(place: int) -> Ranked:
        def on_progress(position: int) -> None:
            if abandoned.is_set():
                raise CancelledError
            done[place] = position
            if show:
                show(sum(done))

        settings = Settings(streams[place].split, algorithms, plugins=tuple(plugins))
        return Ranked(streams[place], settings, plugins, on_progress)

    with (
        progress_bar("Evaluating", sum(len(it.stream) for it in streams)) as show,
        ThreadPoolExecutor(RUNS_AT_ONCE) as pool,
    ):
        try:
            runs = [pool.submit(run, place) for place in range(len(streams))]
            # Once polars is imported, Ctrl-C no longer ends a wait that has no timeout.
            while (state := wait(runs, 0.2, FIRST_EXCEPTION)).not_done:
                for finished in state.done:
                    finished.result()
            return [finished.result() for finished in runs]
        finally:
            abandoned.set()  # After Ctrl-C or an error, the others stop at their next step.
