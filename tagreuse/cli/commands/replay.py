import math
import time
from typing import Any

import click

from producers.options import LoadOptions
from tagreuse.cli.data_options import data_options
from tagreuse.cli.output import log
from tagreuse.cli.run_options import run_options, settings_of
from tagreuse.presenting.command import COMMAND
from tagreuse.presenting.progress import progress_bar
from tagreuse_state.settings import check_run_name

PACE = click.FloatRange(1e-6, 1e15)
MOST_COMMAND_CHARACTERS = 3_000
"""A plan has a limit on its size."""

shards_option = click.option(
    "--shards",
    type=click.IntRange(1, 999),
    default=1,
    metavar="N",
    help="Spread the run's scoring over N partitions. The results are the same.",
)


@click.command()
@click.argument("data")
@click.option("--run", "name", required=True, metavar="NAME", help="The run's name.")
@run_options
@shards_option
@click.option("--rate", type=PACE, metavar="POSTS_PER_S", help="Send no faster than this.")
@click.option("--speedup", type=PACE, metavar="X", help="Follow the data's clock, X times faster.")
@data_options
def command(
    data: str,
    name: str,
    shards: int,
    rate: float | None,
    speedup: float | None,
    load_options: LoadOptions,
    **options: Any,
) -> None:
    """Send a dataset's posts to Kafka, in time order.

    DATA is a file, a dataset's folder or archive, a dataset's name or sim:PRESET. Run again, it
    sends only what is missing. TAGREUSE_BROKER names the broker.
    """
    from producers.load import load
    from streams.kafka.records import End, Plan, Replay
    from streams.kafka.replay import replay
    from streams.kafka.session import connect
    from tagreuse.evaluating.arranged import Arranged, provenance_of
    from tagreuse_state.changes import encode_change
    from tagreuse_state.cost import announce_long_run
    from tagreuse_state.protocols import arrange

    settings = settings_of(**options)
    check_run_name(name)
    if math.isnan(rate or 0) or math.isnan(speedup or 0):
        raise click.UsageError("--rate and --speedup must be numbers")
    with connect() as session:
        dataset = load(data, load_options)
        stream = arrange(dataset.posts, settings.split)
        origin = provenance_of(dataset, stream.before_1970, COMMAND.get()[:MOST_COMMAND_CHARACTERS])
        given = Arranged(dataset, settings.split, stream).given_split
        source = Replay(
            dataset.name[:200], dataset.simulated, stream.fingerprint, len(stream), origin, given
        )
        run = session.start(name, Plan(settings, shards, source))
        if not run.replaying:
            log.info(f"The run {name} already has all of these posts.")
        else:
            if run.steps:
                log.info(f"Resuming after post {run.steps:,}.")
            announce_long_run(settings, stream, start=run.steps)
            noted = time.monotonic()
            with progress_bar("Replaying", len(stream)) as on_progress:
                for sent in replay(session, name, run, stream, rate, speedup):
                    if on_progress:
                        on_progress(sent)
                    elif time.monotonic() - noted > 5:
                        noted = time.monotonic()
                        log.info(f"Sent {sent:,} of {len(stream):,} posts.")
            simulated = " simulated" * dataset.simulated
            log.info(f"Sent {len(stream) - run.steps:,}{simulated} posts to the run {name}.")
        is_as_replayed = run.steps <= len(stream) and settings.split.protocol != "paper"
        if dataset.vocabulary and is_as_replayed:
            session.send(name, encode_change(dataset.vocabulary))
            session.send(name, End()).get()
    log.info(f"See its results with: tagreuse watch {name}")
