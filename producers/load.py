"""Load any tag log as a `Dataset`."""

import logging
import os
import re
import shutil
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from producers import checksums, named
from producers.dataset import Dataset, Origin
from producers.layouts import detect, frames
from producers.options import LoadOptions
from producers.pruning import p_core
from producers.reading.posts import read_posts
from producers.reading.rows import in_sample
from producers.reading.table import Reading, SourceTable
from producers.reading.times import DayOrder
from producers.spill import SLICE, spilled
from tagreuse_state.errors import TagreuseError, printable

__all__ = ["Dataset", "LoadOptions", "load"]

log = logging.getLogger("tagreuse")


def load(source: object, options: LoadOptions = LoadOptions()) -> Dataset:  # noqa: B008
    """Read a file, a folder, an archive, a dataset's name, `sim:PRESET` or a frame.

    What was found, read and skipped goes to the `tagreuse` logger, and stays on the dataset.
    """
    return _finished(source, options, *_whole(source, options))


def load_with_untagged(source: object, options: LoadOptions) -> tuple[Dataset, pl.DataFrame]:
    """Also the items that have no tags, like posts, but perhaps with no time."""
    dataset, sha256 = _whole(source, options, keeps_untagged=True)
    untagged = pl.col("tags").is_null()
    tagged = replace(dataset, posts=dataset.posts.remove(untagged))
    return _finished(source, options, tagged, sha256), dataset.posts.filter(untagged)


def _finished(
    source: object, options: LoadOptions, dataset: Dataset, sha256: dict[str, str]
) -> Dataset:
    if dataset.posts.height and (levels := options.core_levels):
        dataset = _pruned(dataset, levels)
    given = os.fspath(source) if isinstance(source, str | os.PathLike) else ""
    return replace(dataset, origin=Origin(dataset.posts, given, options, sha256))


def _whole(
    source: object, options: LoadOptions, keeps_untagged: bool = False
) -> tuple[Dataset, dict[str, str]]:
    """With its files' checksums."""
    if isinstance(source, str) and source.startswith("sim:"):
        return _simulated(source.removeprefix("sim:"), options), {}
    reading = Reading(options, keeps_untagged=keeps_untagged)
    if not isinstance(source, str | os.PathLike):
        if not (isinstance(source, pl.DataFrame | pl.LazyFrame) or hasattr(source, "itertuples")):
            raise TagreuseError(
                f"Can't load a {type(source).__name__}. Give a path, a dataset's name, "
                "or a pandas or polars frame."
            )
        return _read("frame", "The frame", lambda now: [frames.frame(source, now)], reading), {}
    with ExitStack() as opened:
        name, path = _locate(os.fspath(source), opened)
        found = detect.find(path, opened, reading)
        label = found.files[0].label if len(found.files) == 1 else str(path)
        if len(found.files) > 1:
            pair = "the split given by " + " and ".join(file.path.name for file in found.files)
            reading.note(pair if found.is_split else f"{len(found.files):,} files")
        dataset = _read(name, label, lambda now: detect.tables_of(found, now), reading)
        sha256 = checksums.of_files(path, found)
        given = options.tag_separator or options.time_unit or options.encoding or options.user
        if given or options.sample_users < 1:
            return dataset, sha256  # whatever the files are, these are no longer the paper's posts
        known_as = named.identify(found.files[0], found.folder.values())
        return replace(dataset, known_as=known_as), sha256


def _pruned(dataset: Dataset, levels: tuple[int, int, int]) -> Dataset:
    posts, tags = p_core(dataset.posts, levels)
    if posts.is_empty():
        raise TagreuseError(
            f"The p-core of {dataset.name} is empty. Lower --p-core or, where few people tag the "
            f"same resource, spare the resources, as in --p-core {levels[0]},1,{levels[2]}."
        )
    pruned = {
        "posts outside the p-core": dataset.posts.height - posts.height,
        "tags outside the p-core, from posts within it": tags,
    }
    log.info("The p-core keeps %s of %s posts.", f"{posts.height:,}", f"{dataset.posts.height:,}")
    skipped = dataset.skipped | {what: count for what, count in pruned.items() if count}
    return replace(dataset, posts=posts, known_as=None, skipped=skipped)


def _simulated(spec: str, options: LoadOptions) -> Dataset:
    from producers.simulator import simulate

    dataset = simulate(spec)
    posts = dataset.posts
    if options.sample_users < 1:
        posts = spilled(
            it.filter(in_sample(it["user"], options)) for it in posts.iter_slices(SLICE)
        )
    if posts.is_empty():
        raise TagreuseError(f"No user of {dataset.name} is in the sample. Raise --sample-users.")
    left_out = dataset.posts.height - posts.height
    sample = f"; skipped {left_out:,} posts of users outside the sample" if left_out else ""
    log.info("%s: %s simulated posts%s.", dataset.name, f"{posts.height:,}", sample)
    skipped = {"posts of users outside the sample": left_out} if left_out else {}
    return replace(dataset, posts=posts, skipped=skipped)


def _locate(source: str, opened: ExitStack) -> tuple[str, Path]:
    """The dataset's name, and the path to read. A path that exists goes before a name."""
    if not source.strip():
        raise TagreuseError("The path of the data is empty.")
    path = Path(os.path.expanduser(source))  # noqa: PTH111
    if not path.exists() and (name := named.canonical(source)):
        return name, named.fetch(name)
    if path.is_fifo():  # a pipe can be read only once
        copy = Path(opened.enter_context(TemporaryDirectory()), path.name)
        with path.open("rb") as pipe, copy.open("wb") as file:
            shutil.copyfileobj(pipe, file)
        path = copy
    whole = Path(os.path.abspath(path))  # noqa: PTH100
    if path.is_dir():
        return whole.name, path
    if whole.name.lower() in detect.MAIN_FILES:  # many datasets have a file of that name
        return whole.parent.name, path
    return re.sub(r"(?i)(?<=.)(\.[a-z]+)?(\.gz|\.bz2|\.xz)?$", "", whole.name), path


def _read(
    name: str, label: str, tables_of: Callable[[Reading], Iterable[SourceTable]], start: Reading
) -> Dataset:
    options = start.options
    reading, order = deepcopy(start), DayOrder(options.day_first)
    posts = read_posts(tables_of(reading), reading, order)
    if order.doubtful and order.day_first is None:
        raise TagreuseError(
            f"{order.where}: '{order.doubtful}' is ambiguous, and no other date tells the day "
            "from the month. Pass --day-first or --month-first."
        )
    if order.doubtful and not order.day_first:  # a later date proved the guess wrong
        month_first = replace(options, day_first=False)
        return _read(name, label, tables_of, replace(start, options=month_first))
    skipped = {what.replace("(s)", "s"): count for what, count in reading.skipped.items()}
    if posts.is_empty():
        raise TagreuseError(_why_no_posts(label, reading))
    layout = " and ".join(dict.fromkeys(table.layout.name for table in reading.tables))
    if reading.simulated:
        layout = f"simulated posts, in {layout}"
    log.info("%s: %s.", label, "; ".join([layout, *list(reading.findings)[:8]]))
    rows, made = _counted("row(s)", reading.rows), _counted("post(s)", posts.height)
    log.info("Read %s as %s; skipped %s.", rows, made, _skipped(reading))
    name = printable(name)  # figures can't draw control characters or undecodable bytes
    dataset = Dataset(name, posts, reading.simulated, None, layout, reading.rows, skipped)
    return replace(dataset, personal=reading.personal, vocabulary=reading.vocabulary)


def _counted(what: str, count: int) -> str:
    return f"{count:,} " + what.replace("(s)", "" if count == 1 else "s")


def _skipped(reading: Reading) -> str:
    counts = ", ".join(_counted(*entry) for entry in reading.skipped.items()) or "nothing"
    return counts + (f" (first: {reading.first_problem})" if reading.first_problem else "")


def _why_no_posts(label: str, reading: Reading) -> str:
    if not reading.rows:
        return f"{label} has no rows, and so no tags."
    if any("sample" in what for what in reading.skipped):
        return f"{label} has no tags by the users in the sample. Raise --sample-users."
    return f"{label} has no tags: skipped {_skipped(reading)}."
