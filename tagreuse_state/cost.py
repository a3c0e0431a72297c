"""How long FolkRank and PITF will take. Beside them, the others cost little.

The rates were measured on `sim:delicious`, whose state outgrows the processor's caches.
"""

import logging

import polars as pl

from tagreuse_state.algorithms import Choice
from tagreuse_state.protocols import Stream
from tagreuse_state.settings import Settings

LONG_SECONDS = 60
_MAX_THREADS = 8
_FOLKRANK_PER_ASSIGNMENT = 8e-9
"""Seconds on one core for one scored post."""
_PITF_PER_TAG = 0.4e-9
"""Seconds for one scored post and one factor."""
_PITF_PER_RIVAL = 0.5e-9
"""Seconds for one training step and one factor."""


def threads() -> int:
    """How many threads may score. Each needs memory of its own, in proportion to the state."""
    import numba

    return min(int(numba.config.NUMBA_NUM_THREADS), _MAX_THREADS)


def estimate(settings: Settings, stream: Stream, start: int = 0) -> tuple[float, float]:
    """The seconds that learning and that scoring will take, from this place in the stream on."""
    chosen = map(Choice.parse, settings.algorithms)
    choices = [choice for choice in chosen if choice.name in ("folkrank", "pitf")]
    if not choices:
        return 0, 0
    sizes = stream.source["tags"].list.len().gather(stream.plan["row"]).cast(pl.Float64)
    learned = sizes * ~stream.plan["held_out"]
    to_learn = float(learned[start:].sum())
    # The assignments known at each scored post, summed.
    to_sweep = float(learned.cum_sum()[start:].filter(stream.plan["scored"][start:]).sum())
    learning = scoring = 0.0
    for choice in choices:
        if choice.name == "folkrank":
            scoring += to_sweep * _FOLKRANK_PER_ASSIGNMENT / threads()
        else:
            factors, draws, rivals = (choice.parameters[k] for k in ("factors", "draws", "rivals"))
            novelty = stream.source["tags"].explode().n_unique() / float(sizes.sum())
            learning += to_learn * draws * (rivals + 4) * factors * _PITF_PER_RIVAL
            scoring += to_sweep * novelty * factors * _PITF_PER_TAG
    return learning, scoring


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
        note += (
            f" PITF's training alone takes {_in_words(learning)}: "
            "lower its draws, as in pitf:draws=10, to trade accuracy for time."
        )
    logging.getLogger("tagreuse").info(note)


def _in_words(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("hours", 3_600), ("minutes", 60)):
        if seconds >= 1.5 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{seconds:.0f} seconds"
