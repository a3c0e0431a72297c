import logging
from pathlib import Path

import click

from tagreuse_state.settings import check_run_name


@click.command()
@click.argument("backup", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--state",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder of the runs, as for `serve`.",
)
@click.option("--run", default="default", show_default=True, help="The name to give the run.")
def command(backup: Path, state: Path, run: str) -> None:
    """Turn a backup into a run that `serve` can open.

    It never overwrites a run, and leaves out the users who have been erased since.
    """
    from streams.kafka.erasures import read_erasures
    from tagreuse_state.storage.archive import restore

    folder = state / check_run_name(run)
    posts = restore(backup, folder, read_erasures).tally().dataset["posts"]
    logging.getLogger("tagreuse").info(f"Restored {posts:,} posts to {folder}.")
