from pathlib import Path

import click

from tagreuse.cli.files import ANY_FOLDER, EXISTING_FILE
from tagreuse.cli.output import log
from tagreuse_state.settings import check_run_name


@click.command()
@click.argument("backup", type=EXISTING_FILE)
@click.option(
    "--state", required=True, type=ANY_FOLDER, help="The folder of the runs, as for `serve`."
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
    log.info(f"Restored {posts:,} posts to {folder}.")
