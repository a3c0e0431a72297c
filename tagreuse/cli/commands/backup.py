from pathlib import Path

import click

from tagreuse.cli.output import log
from tagreuse.cli.stored_run import StoredRun, stored_run_options


@click.command()
@stored_run_options
def command(run: StoredRun, out: Path) -> None:
    """Save a run as one file, even while it is served.

    The file is read back before it takes the place of an older one.
    """
    from tagreuse_state.storage import archive

    with archive.private_file(out) as file:
        if run.url:
            run.download("backup", file)
        else:
            stored = run.load()
            archive.Backup(stored.engine, stored.note.simulated, stored.origin()).write(file)
        file.flush()
        posts = archive.read_backup(Path(file.name)).engine.tally().dataset["posts"]
    log.info(f"Saved {run.name}, with {posts:,} posts, as {out}.")
