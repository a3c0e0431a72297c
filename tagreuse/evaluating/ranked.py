"""What an evaluation keeps of the engine's run."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from pathlib import Path

import numpy as np
import polars as pl

from tagreuse.evaluating import feeding
from tagreuse.evaluating.arranged import Arranged
from tagreuse.presenting.progress import progress_bar
from tagreuse_state.algorithms import Choice
from tagreuse_state.algorithms.plugins import LIST_SCHEMA
from tagreuse_state.compiled.table import Table, used
from tagreuse_state.engine import Engine
from tagreuse_state.memory.names import text_of
from tagreuse_state.ranking import Rankings
from tagreuse_state.settings import Settings
from tagreuse_state.tally import summarise

MOST_KEPT = 1_000_000
"""Lists, at 120 bytes each. A larger run is repeated if its lists are asked for."""
RUNS_AT_ONCE = min(os.cpu_count() or 1, 4)


class Run:
    def __init__(
        self,
        arranged: Arranged,
        settings: Settings,
        on_progress: Callable[[int], None] | None,
        folder: Path | None = None,
    ) -> None:
        self.arranged, self.settings = arranged, settings
        self._parts: list[Rankings] = []
        self._names: tuple[Table, Table]
        """The text and the tags: all that `lists` needs of the engine."""
        keep = arranged.scored * len(settings.rows) <= MOST_KEPT
        engine = feeding.run(
            arranged.stream,
            self.settings,
            folder=folder,
            simulated=arranged.dataset.simulated,
            on_progress=on_progress,
            on_ranked=self._collect if keep else None,
        )
        self.scored = engine.outcomes.rows
        self.hits = [self.scored["hits"], *[engine.served.rows["hits"]] * bool(settings.min_people)]
        self.users = engine.state.posts.rows["user"][self.scored["post"]]
        self.summary = arranged.describe() | summarise(self.settings, [engine.tally()])
        algorithms = settings.algorithms
        if any(Choice.parse(name).name == "adaptive" for name in algorithms):
            from tagreuse_state.algorithms.adaptive import contributions

            shares = contributions(engine.models).items()
            self.summary["contributions"] = {algorithms[column]: it for column, it in shares}

    def _collect(self, engine: Engine, rankings: Rankings) -> None:
        self._parts.append(rankings)
        self._names = engine.state.text, engine.state.tags

    def lists(self) -> Iterator[pl.DataFrame]:
        """Each algorithm's, following `LIST_SCHEMA`."""
        if sum(len(part.posts) for part in self._parts) < len(self.scored):
            self._parts = []
            feeding.run(self.arranged.stream, self.settings, on_ranked=self._collect)
        text, tags = self._names
        names = pl.Series([text_of(text, tags, tag) for tag in range(used(tags))])
        posts = np.concatenate([part.posts["post"] for part in self._parts])
        for column in range(len(self.settings.rows)):
            listed = np.concatenate([part.tags[:, column] for part in self._parts])
            scores = np.concatenate([part.scores[:, column] for part in self._parts])
            slots, ranks = filled = listed.nonzero()
            columns = [posts[slots], ranks + 1, names.gather(listed[filled]), scores[filled]]
            yield pl.DataFrame(dict(zip(LIST_SCHEMA, columns, strict=True)), LIST_SCHEMA)


def run_together(streams: Sequence[Arranged], algorithms: tuple[str, ...]) -> list[Run]:
    """Make several runs at once, which kernels allow by releasing the GIL."""
    # Compile here, where Ctrl-C can interrupt it.
    Engine(Settings(streams[0].split, algorithms)).process(next(streams[0].stream.batches(1)))
    done, abandoned = [0] * len(streams), threading.Event()

    def run(place: int) -> Run:
        def on_progress(position: int) -> None:
            if abandoned.is_set():
                raise CancelledError
            done[place] = position
            if show:
                show(sum(done))

        return Run(streams[place], Settings(streams[place].split, algorithms), on_progress)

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
