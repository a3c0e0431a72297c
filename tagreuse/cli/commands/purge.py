from pathlib import Path

import click

from tagreuse.cli.files import EXISTING_FOLDER
from tagreuse.cli.output import log
from tagreuse_state.errors import TagreuseError


@click.command()
@click.option(
    "--state",
    type=EXISTING_FOLDER,
    help="Purge the runs in this folder. Stop `tagreuse serve` first.",
)
@click.option("--kafka", is_flag=True, help="Purge the topics. Stop the workers first.")
def command(state: Path | None, kafka: bool) -> None:
    """Remove every trace of erased users and deleted posts."""
    if not (state or kafka):
        raise click.UsageError("Say what to purge: --state DIR or --kafka.")
    if state:
        purge_folder(state)
    if kafka:
        from streams.kafka.cluster import Cluster
        from streams.purge import purge

        erased = purge(Cluster.from_environment())
        log.info(
            f"Purged the topics (erased users: {erased:,}). Kafka removes the files at its next "
            "retention check, and each worker removes its own when it starts."
        )


def purge_folder(state: Path) -> None:
    from tagreuse_state.storage.run import is_run
    from tagreuse_state.storage.store import Store

    # A `Recommender`'s folder is itself a store; `serve` and `evaluate` keep one for each run.
    folders = sorted(filter(is_run, [state, *state.iterdir()]))
    if not folders:
        raise TagreuseError(f"There is no run in {state}.")
    for folder in folders:
        with Store(folder) as store:
            if saved := store.load():
                store.purge(*saved)
        log.info(f"Purged {folder}.")
