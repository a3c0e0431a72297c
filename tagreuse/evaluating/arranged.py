"""What every result starts from: a dataset, arranged by a protocol."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from producers import checksums
from producers.dataset import Dataset
from producers.options import LoadOptions
from producers.provenance import Provenance, cut_of_file
from producers.spill import MOST_ROWS, distinct
from tagreuse.presenting import wording
from tagreuse.presenting.command import COMMAND, release
from tagreuse.presenting.summary_tables import counts_table, stated
from tagreuse.presenting.tables import ResultTable, Tabular
from tagreuse_state.errors import printable
from tagreuse_state.protocols import Stream, arrange
from tagreuse_state.settings import Split
from tagreuse_state.study.breadth import folksonomy_type, posts_per_resource


@dataclass(frozen=True)
class Arranged:
    dataset: Dataset
    split: Split
    stream: Stream
    past_only: bool = False
    """Whether it came from `without_future`."""
    command: str = field(default_factory=COMMAND.get)

    @property
    def scored(self) -> int:
        return int(self.stream.plan["scored"].sum())

    @property
    def given_split(self) -> bool:
        return "held_out" in self.dataset.posts and self.split.split_at is None

    def describe(self) -> dict[str, Any]:
        """The head of every summary."""
        head: dict[str, Any] = {
            **described(self.dataset, self.stream.before_1970, self.command),
            "known_as": self.dataset.known_as if self.dataset.loaded else None,
            **msgspec.structs.asdict(self.split),
            "given_split": self.given_split,
            "tied_last_share": self.stream.tied_last_share,
        }
        if self.split.split_at is not None:
            times = self.stream.plan.filter("scored")["time"].sort()[[0, -1]]
            head["period"] = [f"{datetime.fromtimestamp(it, UTC):%Y-%m-%d}" for it in times]
        if self.past_only:
            head["past_only"] = True
        notes = wording.tie_cautions(head)
        if head["given_split"] and not self.split.validation:
            notes += wording.overlap_cautions(head, _repeated_test_posts(self.dataset.posts))
        return head | {"notes": notes}

    def without_future(self) -> Arranged:
        """A `paper` arrangement with each post back in its place in time.

        Held-out posts are still never learned, so later posts are all that this takes away.
        """
        split = msgspec.structs.replace(self.split, protocol="last")
        by_row = self.stream.plan.sort("row")
        posts = self.dataset.posts.select("user", "^held_out$")[by_row["row"]]
        posts = posts.with_columns(by_row["time"])
        plan = by_row[arrange(posts, split).plan["row"]]
        return replace(self, stream=replace(self.stream, plan=plan), past_only=True)


def described(dataset: Dataset, before_1970: int = 0, command: str = "") -> dict[str, Any]:
    """What all that is made of a dataset says of it."""
    origin = provenance_of(dataset, before_1970, command or COMMAND.get())
    return {"data": dataset.name, "simulated": dataset.simulated, "provenance": origin.as_json()}


def provenance_of(dataset: Dataset, before_1970: int, command: str) -> Provenance:
    origin, skipped = dataset.loaded, dict(dataset.skipped)
    sha256 = origin.sha256 if origin else {}
    if not sha256:
        sha256.update(checksums.of_posts(dataset.posts))
    if dataset.personal and len(sha256) > 1:  # Their names are users', who may ask to be erased.
        lines = "".join(f"{digest}\n" for digest in sha256.values())
        sha256 = {f"{len(sha256)} files": hashlib.sha256(lines.encode()).hexdigest()}
    skipped["posts dated before 1970"] = before_1970
    if dataset.origin and (removed := dataset.origin.posts.height - dataset.posts.height) > 0:
        skipped["posts that were taken out after loading"] = removed
    options = dataset.origin.options if dataset.origin else LoadOptions()
    return Provenance(
        command,
        release(),
        printable(origin.source) if origin else "",
        tuple(sha256.items()),
        float(options.sample_users),
        int(options.sample_seed),
        options.core_levels,
        tuple((what, int(count)) for what, count in skipped.items() if count),
        cut_of_file(Path(origin.source)) if origin and Path(origin.source).name else "",
    )


def _repeated_test_posts(posts: pl.DataFrame) -> int:
    """Joined against the test posts, as a hash table of all posts would be a run's peak memory."""
    pairs = posts.lazy().select("user", "resource", "held_out")
    repeats = pairs.remove("held_out").join(pairs.filter("held_out"), ["user", "resource"], "semi")
    return repeats.collect().height


class Stats(Tabular):
    """A dataset's counts and its type: a row of the paper's Table 1."""

    def __init__(self, arranged: Arranged) -> None:
        stream = arranged.stream
        kept = pl.repeat(False, len(stream.source), eager=True).scatter(stream.plan["row"], True)

        def parts(name: str) -> Iterator[pl.Series]:
            for start in range(0, len(kept), MOST_ROWS):
                yield (
                    stream.source[name].slice(start, MOST_ROWS).filter(kept.slice(start, MOST_ROWS))
                )

        counts = {
            "users": distinct(parts("user")),
            "resources": distinct(parts("resource")),
            "tags": distinct(lists.explode() for lists in parts("tags")),
            "posts": len(stream),
        }
        self.summary: dict[str, Any] = arranged.describe() | {
            "dataset": counts,
            "assignments": stream.source["tags"].list.len().filter(kept).sum(),
            "posts_per_resource": posts_per_resource(counts),
            "type": folksonomy_type(counts),
            "scored": arranged.scored,
        }
        """What `tagreuse stats --json` prints."""

    def table(self) -> ResultTable:
        table = counts_table([self.summary], "The dataset")
        return stated(replace(table, notes=[*table.notes, *self.summary["notes"]]), self.summary)
