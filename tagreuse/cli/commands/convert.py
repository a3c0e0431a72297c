import time
from pathlib import Path
from typing import Any

import click

from producers.options import FORMATS, LoadOptions
from tagreuse.cli.data_options import data_options
from tagreuse.cli.files import check_free, log_file_options
from tagreuse.cli.output import log
from tagreuse.cli.run_options import split_options
from tagreuse_state.errors import TagreuseError
from tagreuse_state.settings import Split


@click.command(short_help="Write a tag log as Parquet, CSV or TagRec's format.")
@click.argument("data")
@log_file_options
@click.option(
    "--format",
    "file_format",
    type=click.Choice(list(FORMATS), case_sensitive=False),
    help="The format, if the name doesn't show it.",
)
@split_options(protocol=None)
@data_options
def command(
    data: str,
    out: Path,
    file_format: str | None,
    overwrite: bool,
    sample_scored: int | None,
    load_options: LoadOptions,
    **options: Any,
) -> None:
    """Write DATA in another format, whole or as a train and a test file.

    With --protocol, --out x.csv gives x_train.csv and x_test.csv. Name either x.csv or
    x_train.csv as DATA to evaluate on that split.
    """
    import msgspec
    import polars as pl

    from producers import write
    from producers.load import load
    from tagreuse.evaluating.arranged import described
    from tagreuse_state.protocols import arrange

    split = Split(sample=sample_scored, **options) if options["protocol"] else None
    changes = options["validation"], options["split_at"], options["shuffle_ties"], sample_scored
    if not split and any(changes):
        raise click.UsageError(
            "--validation, --split-at, --shuffle-ties and --sample-scored need a --protocol."
        )
    if split and split.protocol == "all":
        raise TagreuseError(
            "The protocol 'all' scores every post, so it has no training part. "
            "Use 'last' or 'paper', or leave --protocol out to write the whole."
        )
    file_format = file_format or write.format_of(out)
    outputs = write.split_outputs(out, file_format)
    check_free(outputs if split else [out], overwrite)

    dataset = load(data, load_options)
    posts, summary = dataset.posts, described(dataset)
    left_out = {}
    if split:
        stream, summary = arrange(posts, split), summary | msgspec.structs.asdict(split)
        # Posts that are held out but not scored belong to neither part.
        posts = stream.frame.filter(pl.col("scored") | ~pl.col("held_out"))
        posts = posts.with_columns(held_out="scored", last_row_time="time")
        left_out["posts dated before 1970"] = stream.before_1970
        left_out["posts in neither part"] = len(dataset.posts) - stream.before_1970 - len(posts)
    elif dataset.personal:  # apps list the newest first
        posts = posts.sort("time", maintain_order=True)
        if file_format == "jsonl":  # as the HTTP API takes history, though a link may be repeated
            posts = posts.with_columns(last_row_time="time")
    if file_format == "jsonl":
        refused = write.refused_by_api(posts, time.time())
        for cause, which in refused.items():
            if which.any():
                left_out[f"posts {cause}"] = int(which.sum())
                log.info(f"Posts left out as {cause}, which the API refuses: {which.sum():,}.")
        posts = posts.remove(pl.any_horizontal(*refused.values()))
        if posts.is_empty():
            raise TagreuseError("No post is left for JSON Lines. Choose another format.")
    summary["provenance"]["skipped"] |= {what: count for what, count in left_out.items() if count}
    kind = "simulated posts" if dataset.simulated else "posts"
    if split or (file_format == "tagrec" and "held_out" in posts):
        check_free(outputs, overwrite)
        tested = int(posts["held_out"].sum())
        if tested in (0, posts.height):
            raise TagreuseError("No user has two posts, so there is no split to write.")
        write.write_split(posts, out, file_format, summary)
        both = f", and both to {out}" if out in outputs else ""
        log.info(
            f"Wrote {posts.height - tested:,} {kind} to {outputs[0]}, "
            f"{tested:,} to {outputs[1]}{both}."
        )
    elif out.suffix == ".txt" and all(part.is_file() for part in outputs[:2]):
        raise TagreuseError(
            f"{outputs[0]} and {outputs[1]} would be loaded in place of {out}. "
            "Remove them, or choose another name."
        )
    else:
        write.write(posts, out, file_format, simulated=dataset.simulated, summary=summary)
        log.info(f"Wrote {posts.height:,} {kind} to {out}.")
    if file_format == "tagrec" and (lost := write.lost_in_tagrec(posts)):
        log.info(f"TagRec's format has no place for {' or '.join(lost)}.")
