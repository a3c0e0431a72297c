from pathlib import Path

import click

from tagreuse.cli.files import check_free, log_file_options
from tagreuse.cli.output import log


@click.command(short_help="Write a simulated tag log.")
@click.argument("preset")
@log_file_options
@click.option("--scale", metavar="X", help="Multiply the users, resources, tags and posts.")
@click.option("--seed", metavar="N", help="The same seed gives the same posts.  [default: 0]")
def command(preset: str, out: Path, overwrite: bool, **knobs: str | None) -> None:
    """Write a simulated tag log. Other commands can also take sim:PRESET directly.

    PRESET is demo, flickr, citeulike, bibsonomy, delicious, lastfm, movielens, planted, or a
    FILE.json from `tagreuse fit`. Knobs may follow it, as in delicious:decay=0.7:imitation=0.2. The
    main ones are decay, imitation, novelty, narrowness, reuse, skew, users, posts, tags_per_post,
    scale and seed.
    """
    from producers.simulator import simulate
    from producers.write import format_of, write
    from tagreuse.evaluating.arranged import described

    file_format = format_of(out)
    check_free([out], overwrite)
    changes = [f"{name}={value}" for name, value in knobs.items() if value is not None]
    dataset = simulate(":".join([preset.removeprefix("sim:"), *changes]))
    write(dataset.posts, out, file_format, simulated=True, summary=described(dataset))
    log.info(
        f"Wrote {len(dataset.posts):,} simulated posts ({dataset.rows:,} tag assignments) to {out}."
    )
