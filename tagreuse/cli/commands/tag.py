import math
import time
from pathlib import Path
from typing import TYPE_CHECKING

import click

from producers.options import LoadOptions
from tagreuse.cli.data_options import data_options
from tagreuse.cli.files import ANY_FILE, check_free, refuse_overwriting
from tagreuse.cli.options import model_option
from tagreuse.cli.output import json_option, log, print_json
from tagreuse_state.errors import TagreuseError, printable
from tagreuse_state.limits import MIN_PEOPLE

if TYPE_CHECKING:
    from tagreuse.backlog import Expectation

FEWEST_PROPOSALS = 30
"""Of fewer, the share that were right says little."""
OTHER_SCORES = 0.2, 0.4, 0.6, 0.8


@click.command()
@click.argument("data")
@click.option(
    "--min-score",
    type=click.FloatRange(0, 1, min_open=True),
    default=0.4,
    show_default=True,
    help="Propose a tag if its chance of being right is at least this.",
)
@click.option(
    "-k",
    type=click.IntRange(1, 10),
    default=5,
    show_default=True,
    help="At most this many an item.",
)
@click.option(
    "--min-people",
    type=click.IntRange(1, 2**31 - 1),
    default=MIN_PEOPLE,
    show_default=True,
    help="How many people must have used a tag before it is proposed for another's item.",
)
@model_option
@click.option(
    "--out",
    "-o",
    type=ANY_FILE,
    help="Write the items that got tags as posts, in any format of `convert`.",
)
@click.option("--overwrite", is_flag=True, help="Replace a file that exists.")
@json_option
@data_options
def command(
    data: str,
    min_score: float,
    k: int,
    min_people: int,
    model: str | None,
    out: Path | None,
    overwrite: bool,
    as_json: bool,
    load_options: LoadOptions,
) -> None:
    """Propose tags for the untagged items of an export, learning from its tagged ones."""
    import msgspec
    import polars as pl

    from producers.load import load_with_untagged
    from producers.write import format_of, write
    from tagreuse.backlog import Tagger
    from tagreuse.evaluating.arranged import described
    from tagreuse.presenting.progress import progress_bar

    if math.isnan(min_score):
        raise click.UsageError("--min-score must be a number")
    if out:
        format_of(out)
        refuse_overwriting([data], [out])
        check_free([out], overwrite)
    tagged, items = load_with_untagged(data, load_options)
    if tagged.posts.is_empty() or items.is_empty():
        lacking = "untagged items" if tagged.posts.height else "tags to learn from"
        raise TagreuseError(f"{tagged.name} has no {lacking}.")
    tagger, proposals = Tagger(tagged, min_people, model), []
    with progress_bar("Tagging", len(items)) as on_progress:
        for suggestions in tagger.proposals(items, min_score, k):
            proposals.append(suggestions)
            if on_progress:
                on_progress(len(proposals))

    tags = pl.Series([[it.tag for it in listed] for listed in proposals], dtype=pl.List(pl.String))
    posts = items.with_columns(
        pl.col("time", "last_row_time").fill_null(int(time.time())), spellings=tags
    )
    posts = posts.filter(tags.list.len() > 0)
    expected = tagger.expectation(min_score, k)
    others = [tagger.expectation(it, k) for it in OTHER_SCORES if it != min_score]
    summary = described(tagged)
    if out:
        write(posts, out, simulated=tagged.simulated, summary=summary)
    if as_json:
        rows = zip(items.select("user", "resource", "title").to_dicts(), proposals, strict=True)
        print_json(
            {
                **summary,
                "expected": expected._asdict() | {"precision": expected.precision},
                "items": [item | {"suggestions": msgspec.to_builtins(it)} for item, it in rows],
                "notes": [],
            }
        )
    elif not out:
        for resource, title, listed in posts.select("resource", "title", "spellings").rows():
            click.echo("\t".join(map(printable, [resource, title or "", ", ".join(listed)])))
    simulated = " simulated" * tagged.simulated
    log.info(f"Proposed tags for {len(posts):,} of {len(items):,}{simulated} untagged items.")
    log.info(_in_words(expected))
    if telling := [it for it in others if it.proposed >= FEWEST_PROPOSALS]:
        shares = (
            f"{it.min_score:g}: {it.precision:.0%} right, "
            f"for {it.items_with_proposals / it.items:.0%} of items"
            for it in telling
        )
        log.info(f"With --min-score {'; '.join(shares)}.")


def _in_words(it: Expectation) -> str:
    evidence = (
        f"at a score of {it.min_score:g}, {it.right:,} of the {it.proposed:,} tags proposed for "
        f"{it.items:,} tagged items, each before it was learned, were ones that it has"
    )
    if it.proposed < FEWEST_PROPOSALS:
        return f"There is too little history to tell what precision to expect: {evidence}."
    return f"Expect a precision of about {it.precision:.0%}: {evidence}."
