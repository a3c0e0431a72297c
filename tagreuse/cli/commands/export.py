from pathlib import Path

import click

from tagreuse.cli.output import log
from tagreuse.cli.stored_run import StoredRun, stored_run_options


@click.command()
@stored_run_options
@click.option(
    "--user",
    type=lambda user: user.encode().decode(),  # Refuses bytes that aren't UTF-8.
    metavar="TEXT",
    help="Only this user's posts.",
)
def command(run: StoredRun, out: Path, user: str | None) -> None:
    """Write a run's surviving posts as JSON Lines.

    Private posts are included, and marked. `tagreuse evaluate` reads the file.
    """
    from msgspec.structs import asdict

    from producers.provenance import state_beside_export
    from tagreuse_state.storage import archive
    from tagreuse_state.storage.export import surviving_posts

    with archive.private_file(out) as file:
        if run.url:
            run.download("posts", file, **({} if user is None else {"user": user}))
            source = run.ask("metrics")
        else:
            stored = run.load()
            file.writelines(surviving_posts(stored.engine, stored.note.simulated, user))
            source = asdict(stored.note.source)
    state_beside_export(out, source, user)
    with out.open("rb") as lines:
        log.info(f"Wrote {sum(1 for _ in lines):,} posts to {out}.")
