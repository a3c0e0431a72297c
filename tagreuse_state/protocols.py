"""From a dataset's posts to a stream: their order, and which are scored or held out."""

import hashlib
import logging
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from tempfile import TemporaryFile

import numpy as np
import polars as pl

from tagreuse_state.changes import PHRASES
from tagreuse_state.compiled import scratch
from tagreuse_state.content.packing import packed
from tagreuse_state.errors import TagreuseError
from tagreuse_state.posts import (
    HELD_OUT,
    KEEPS_PRIVACY,
    PRIVATE,
    SCORED,
    YIELDS,
    Columns,
    Posts,
    Texts,
    starts_of,
)
from tagreuse_state.settings import Split

MOST_IN_MEMORY = 2_000_000
"""A plan of more posts lies in scratch files."""
BATCH_SIZE = 32_768
_FINGERPRINT_BATCH = 32_768
"""Stored fingerprints depend on it."""


@dataclass(frozen=True)
class Stream:
    source: pl.DataFrame
    """The dataset's posts, which are gathered a batch at a time rather than copied."""
    plan: pl.DataFrame
    """In stream order: each post's `row` in the source, `time`, `scored` and `held_out`."""
    tied_last_share: float
    """Of the users with several posts, the share whose last two have the same time."""
    before_1970: int = 0
    """How many posts were skipped for that."""

    def __len__(self) -> int:
        return len(self.plan)

    @property
    def frame(self) -> pl.DataFrame:
        """The posts in stream order."""
        return self.source[self.plan["row"]].with_columns(self.plan.drop("row"))

    def batches(
        self, size: int = BATCH_SIZE, start: int = 0, *, on_top: bool = False
    ) -> Iterator[Posts]:
        """`on_top` of a live run, the posts follow its rules for edits."""
        for offset in range(start, len(self), size):
            plan = self.plan.slice(offset, size)
            posts = self._sent[plan["row"]]
            # An export gives back the fraction of a second that the plan leaves out.
            own, planned = posts["time"], plan["time"]
            time = own.zip_with(own.floor() == planned, planned)
            yield _to_posts(posts.with_columns(time, plan["scored"], plan["held_out"]), on_top)

    @cached_property
    def fingerprint(self) -> str:
        """Equal for equal streams, whichever file or release they came from."""
        digest = hashlib.sha256()
        for posts in self.batches(_FINGERPRINT_BATCH):
            # A later field counts only where it is used, so that stored fingerprints hold.
            for texts in *posts.texts[:5], *(it for it in posts.texts[5:] if len(it.data)):
                digest.update(texts.data.data)
                digest.update(texts.starts.data)
            for numbers in posts.columns.tag_starts, np.floor(posts.times), posts.columns.flags:
                digest.update(numbers.data)
        return digest.hexdigest()

    @cached_property
    def _sent(self) -> pl.DataFrame:
        """The source without the columns that would add nothing to a batch."""
        source = self.source.drop("last_row_time", strict=False)
        unused = [it for it in PHRASES if it in source and not source[it].count()]
        if source["spellings"].explode().equals(source["tags"].explode()):
            unused.append("spellings")
        return source.drop(unused)


def arrange(posts: pl.DataFrame, split: Split) -> Stream:
    """Apply a protocol to posts that are in their file's order.

    `posts` has the columns user, resource, time, last_row_time, tags, spellings and title. It may
    have `private`, and `held_out` for a split that came with the data.
    """
    given_split = "held_out" in posts.columns
    plan = posts.select(
        row=pl.int_range(pl.len(), dtype=pl.UInt32),
        user=pl.col("user").cast(pl.Categorical(pl.Categories.random())).to_physical(),
        # Whole seconds, as in the paper's data: the file's order settles anything finer.
        time=pl.col("last_row_time" if split.protocol == "paper" else "time").floor(),
        test="held_out" if given_split else False,
    ).filter(pl.col("time") >= 0)
    if skipped := len(posts) - len(plan):
        logging.getLogger("tagreuse").info(f"Posts skipped as dated before 1970: {skipped:,}.")

    random = np.random.default_rng(split.seed)
    if split.shuffle_ties:
        plan = plan[random.permutation(len(plan))]
    plan = plan.sort(pl.col("time").cast(pl.Int64), maintain_order=True)
    tied_last_share = _tied_last_share(plan)

    last = pl.col("user").is_last_distinct()
    test = pl.col("test") if given_split else last
    if split.split_at is not None:
        plan, test, given_split = _cut(plan, split.split_at, split.validation), pl.col("test"), True
    elif split.validation:
        plan, test, given_split = plan.filter(~test), last, False
    if plan.is_empty():
        cause = (
            "validation drops each user's last" if split.validation else "all are dated before 1970"
        )
        raise TagreuseError(f"no posts are left to evaluate: {cause}")

    if split.protocol == "paper":
        held_out = test if given_split else last & pl.col("user").is_duplicated()
        plan = plan.with_columns(scored=held_out, held_out=held_out)
        plan = pl.concat([plan.remove("held_out"), plan.filter("held_out")], rechunk=True)
    else:
        every = split.protocol == "all" and split.split_at is None
        plan = plan.with_columns(scored=test | every, held_out=False)

    if split.sample is not None:
        scored = plan["scored"].to_numpy(writable=True).copy()
        scored[random.permutation(np.flatnonzero(scored))[split.sample :]] = False
        plan = plan.with_columns(scored=scored)
    plan = plan.drop("user", "test")
    if len(plan) > MOST_IN_MEMORY:
        plan = plan.with_columns(_on_disk(plan["row"]), _on_disk(plan["time"]))
    # In a frame of several chunks, gathering one batch would cost as much as all the posts.
    return Stream(posts.rechunk(), plan, tied_last_share, skipped)


def _cut(plan: pl.DataFrame, at: float | str, validation: bool) -> pl.DataFrame:
    """The validation period has as many posts as the test period, or half of those before it."""
    if isinstance(at, str):
        seconds = datetime.fromisoformat(at).replace(tzinfo=UTC).timestamp()
        start = int((plan["time"] < seconds).sum())
    else:
        start = round(at * len(plan))
    if not validation < start < len(plan):
        ends = (
            f"{datetime.fromtimestamp(it, UTC):%Y-%m-%d}"
            for it in plan["time"].gather_every(max(len(plan) - 1, 1))
        )
        span = ", dated " * bool(len(plan)) + " to ".join(ends)
        raise TagreuseError(
            f"a split at {at} leaves too few posts {'after' if start == len(plan) else 'before'} "
            f"it: there are {len(plan):,}{span}"
        )
    if validation:
        plan, start = plan.head(start), start - min(len(plan) - start, start // 2)
    return plan.with_columns(test=pl.int_range(pl.len()) >= start)


def _on_disk(numbers: pl.Series) -> pl.Series:
    values = numbers.to_numpy()
    with scratch.explaining() as folder, TemporaryFile(dir=folder) as file:
        file.write(values.data)
        file.flush()
        return pl.Series(numbers.name, np.asarray(np.memmap(file, values.dtype, "r")))


def _tied_last_share(plan: pl.DataFrame) -> float:
    last = pl.col("user").is_last_distinct()
    last_two = plan.filter(last).join(plan.filter(~last).filter(last), on="user")
    return int((last_two["time"] == last_two["time_right"]).sum()) / max(len(last_two), 1)


def _to_posts(frame: pl.DataFrame, on_top: bool) -> Posts:
    tags = frame["tags"].explode().cast(pl.String)
    spellings = Texts.blank(len(tags))
    if "spellings" in frame:
        written = frame["spellings"].explode().cast(pl.String)
        spellings = _to_texts(pl.select(pl.when(written != tags).then(written)).to_series())
    private = pl.col("private") if "private" in frame.columns else pl.lit(None, pl.Boolean)
    flags = pl.col("scored") * SCORED + pl.col("held_out") * HELD_OUT
    flags += private.fill_null(False) * PRIVATE
    if on_top:
        flags += YIELDS + private.is_null() * KEEPS_PRIVACY
    meanings = nothing = Texts.blank(len(frame))
    phrases = (_to_texts(frame[name]) if name in frame else nothing for name in PHRASES)
    if "vector" in frame:
        meanings = Texts.of_bytes([b"" if it is None else packed(it) for it in frame["vector"]])
    return Posts(
        Columns(
            _to_texts(frame["user"]),
            _to_texts(frame["resource"]),
            _to_texts(tags),
            spellings,
            (*phrases, meanings),
            starts_of(frame["tags"].list.len().to_numpy()),
            frame["time"].to_numpy().astype(np.float64),
            frame.select(flags).to_series().to_numpy().astype(np.uint8),
        )
    )


def _to_texts(column: pl.Series) -> Texts:
    column = column.cast(pl.String)
    data = column.str.join("").cast(pl.Binary).item()
    return Texts.joined(data, column.str.len_bytes().fill_null(0).to_numpy())
