"""Loading: a 4M-row CSV, ten times that, and the same posts in the other formats."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from benchmarks.harness import Row, Usage, run
from producers.load import load
from producers.write import write

LOAD = (
    "import sys; from producers.load import LoadOptions, load;"
    "print(load(sys.argv[1], LoadOptions(sample_users=float(sys.argv[2]))).rows)"
)
PANDAS = (
    "import sys, pandas;"
    "rows = pandas.read_csv(sys.argv[1], dtype={'tag': str}, keep_default_na=False);"
    "rows['tag'] = rows['tag'].str.strip().str.lower();"
    "rows.groupby(['user', 'resource'], sort=False).agg({'time': 'max', 'tag': list})"
)
OTHER_FORMATS = {"Parquet": "x.parquet", "TagRec's format": "x.txt", "JSON Lines": "x.jsonl"}


def loading(path: Path, share: float = 1.0) -> Usage:
    """In a process of its own, so imports count."""
    return run([sys.executable, "-c", LOAD, path, str(share)])


def shown(usage: Usage) -> str:
    return f"{usage.seconds:.1f} s, {usage.peak_bytes / 2**20:,.0f} MB"


def write_rows(posts: pl.DataFrame, path: Path, copies: int) -> None:
    """A row per tag. Each copy has its own users and resources."""
    rows = posts.select("user", "resource", tag="tags", time=pl.col("time").cast(pl.Int64))
    with path.open("wb") as file:
        for copy in range(copies):
            renamed = rows.with_columns(pl.col("user", "resource") + str(copy))
            renamed.explode("tag").write_csv(file, include_header=not copy)


def prepare(folder: Path) -> None:
    posts = load("sim:delicious").posts
    write_rows(posts, folder / "small.csv", 1)
    write_rows(posts, folder / "large.csv", 10)
    for file in OTHER_FORMATS.values():
        write(posts, folder / file)


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        prepare(Path(folder))
        small, large = Path(folder, "small.csv"), Path(folder, "large.csv")
        once = min(loading(small), loading(small))
        pandas = run([sys.executable, "-c", PANDAS, small])
        yield Row(
            f"Load a CSV of {int(once.output):,} simulated rows",
            shown(once),
            f"pandas, with no checks: {shown(pandas)}",
            pandas.seconds / once.seconds,
            "about 3 s",
            once.seconds < 3.5,
        )
        tenfold = loading(large)
        growth = tenfold.seconds / once.seconds
        yield Row(
            "Load ten times as many simulated rows",
            f"{shown(tenfold)}: {growth:.1f} times as long",
            target="at most 12 times as long",
            met=growth <= 12,
        )
        sample = loading(large, 0.03)
        yield Row(
            "Load 3% of the users of that simulated file",
            shown(sample),
            f"all of them: {shown(tenfold)}",
            tenfold.seconds / sample.seconds,
        )
        for name, file in OTHER_FORMATS.items():
            usage = loading(Path(folder, file))
            yield Row(
                f"Load the smaller file's simulated posts from {name}",
                shown(usage),
                f"from CSV: {shown(once)}",
                once.seconds / usage.seconds,
            )
