"""How long the slow algorithms will take. Beside them, the others cost little."""

import logging

import polars as pl

from tagreuse_state.algorithms import Workload
from tagreuse_state.pacing import threads
from tagreuse_state.protocols import Stream
from tagreuse_state.settings import Settings

LONG_SECONDS = 60


def estimate(settings: Settings, stream: Stream, start: int = 0) -> tuple[float, float]:
    """The seconds that learning and that scoring will take, from this place in the stream on."""
    slow = [
        (it.algorithm.seconds, it.parameters) for it in settings.choices if it.algorithm.seconds
    ]
    if not slow:
        return 0, 0
    sizes = stream.source["tags"].list.len().gather(stream.plan["row"]).cast(pl.Float64)
    learned = sizes * ~stream.plan["held_out"]
    tags = stream.source.lazy().select(pl.col("tags").explode().n_unique())
    work = Workload(
        float(learned[start:].sum()),
        float(learned.cum_sum()[start:].filter(stream.plan["scored"][start:]).sum()),
        tags.collect(engine="streaming").item() / float(sizes.sum()),
        threads(),
    )
    learning, scoring = zip(
        *(seconds(parameters, work) for seconds, parameters in slow), strict=True
    )
    return sum(learning), sum(scoring)


def announce_long_run(settings: Settings, stream: Stream, start: int = 0) -> None:
    """Say so if the run will take long, and how to shorten it."""
    learning, scoring = estimate(settings, stream, start)
    if learning + scoring < LONG_SECONDS:
        return
    note = f"This run will take roughly {_in_words(learning + scoring)}."
    if scoring >= LONG_SECONDS / 2:
        scored = int(stream.plan["scored"][start:].sum())
        sample = max(100, int(float(f"{scored * LONG_SECONDS / 4 / scoring:.0e}")))
        if sample < scored:
            note += (
                f" To score a seeded sample of the {scored:,} posts, pass --sample-scored "
                f"{sample} (roughly {_in_words(learning + scoring * sample / scored)})."
            )
    if learning >= LONG_SECONDS / 2:
        advice = {it.name: it.algorithm.to_learn_faster for it in settings.choices}
        for name in filter(advice.get, advice):
            note += f" Training {name} alone takes {_in_words(learning)}: {advice[name]}."
    logging.getLogger("tagreuse").info(note)


def _in_words(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("hours", 3_600), ("minutes", 60)):
        if seconds >= 1.5 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{seconds:.0f} seconds"
