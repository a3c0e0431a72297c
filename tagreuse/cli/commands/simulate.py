import logging
from pathlib import Path

import click

from producers.options import FORMATS
from tagreuse_state.errors import TagreuseError


@click.command(short_help="Write a simulated tag log.")
@click.argument("preset")
@click.option(
    "--out",
    "-o",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help=f"Its ending names the format: {', '.join(FORMATS.values())} (TagRec's).",
)
@click.option("--scale", metavar="X", help="Multiply the users, resources, tags and posts.")
@click.option("--seed", metavar="N", help="The same seed gives the same posts.  [default: 0]")
@click.option("--overwrite", is_flag=True, help="Replace the file if it exists.")
def command(preset: str, out: Path, overwrite: bool, **knobs: str | None) -> None:
    """Write a simulated tag log. Other commands can also take sim:PRESET directly.

    PRESET is demo, flickr, citeulike, bibsonomy, delicious, lastfm, movielens or planted. Knobs
    may follow it, as in delicious:decay=0.7:imitation=0.2. They are decay, imitation, novelty,
    narrowness, reuse, skew, users, posts, tags_per_post, scale and seed.
    """
    from producers.simulator import simulate
    from producers.write import format_of, write

    file_format = format_of(out)
    if not overwrite and out.exists() and out.stat().st_size:
        raise TagreuseError(f"{out} exists. To replace it, pass --overwrite.")
    changes = [f"{name}={value}" for name, value in knobs.items() if value is not None]
    dataset = simulate(":".join([preset.removeprefix("sim:"), *changes]))
    write(dataset.posts, out, file_format, simulated=True)
    logging.getLogger("tagreuse").info(
        f"Wrote {len(dataset.posts):,} simulated posts ({dataset.rows:,} tag assignments) to {out}."
    )
