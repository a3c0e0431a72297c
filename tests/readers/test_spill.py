"""Large frames lie in scratch files, and that changes no result."""

import errno
import gc
import io
import os
import subprocess
import sys

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import tagreuse
from producers import spill
from producers.load import load
from producers.write import write
from tagreuse_state.errors import TagreuseError
from tagreuse_state.protocols import arrange
from tagreuse_state.settings import Split

DEMO = "sim:demo:scale=0.05"
TEXTS = st.none() | st.text(max_size=20)
COLUMNS = {
    "text": (pl.String, TEXTS),
    "texts": (pl.List(pl.String), st.none() | st.lists(TEXTS, max_size=3)),
    "codes": (pl.List(pl.UInt32), st.lists(st.none() | st.integers(0, 9), max_size=3)),
    "time": (pl.Float64, st.none() | st.floats()),
    "flag": (pl.Boolean, st.none() | st.booleans()),
}


@st.composite
def frames(draw):
    height = draw(st.integers(0, 5))
    names = draw(st.lists(st.sampled_from(list(COLUMNS)), min_size=1, unique=True))
    cells = {it: draw(st.lists(COLUMNS[it][1], min_size=height, max_size=height)) for it in names}
    return pl.DataFrame(cells, {it: COLUMNS[it][0] for it in names})[draw(st.integers(0, 1)) :]


def lower_the_threshold(patch, rows=50):
    patch.setattr(spill, "MOST_ROWS", rows)
    patch.setattr("tagreuse_state.protocols.MOST_IN_MEMORY", rows)
    patch.setattr(spill, "_BUFFER", 128)
    patch.setattr("producers.reading.posts.BATCH_POSTS", 170)
    patch.setattr("producers.reading.text.CHUNK_SIZE", 20_000)
    patch.setattr("producers.layouts.frames.BATCH_ROWS", 300)
    patch.setattr("producers.simulator.SLICE", 130)
    patch.setattr("tagreuse.evaluating.arranged.MOST_ROWS", 110)


@settings(max_examples=100)
@given(st.lists(frames(), min_size=1, max_size=4))
def test_a_spilled_frame_is_its_parts(parts):
    with pytest.MonkeyPatch.context() as patch:
        lower_the_threshold(patch, rows=1)
        frame = spill.spilled(parts)
    assert_frame_equal(frame, pl.concat(parts, how="diagonal"), check_exact=True)
    assert frame.n_chunks() == 1


def results(source):
    dataset = load(source)
    protocols = ("last", "paper", "all")
    return (
        dataset.posts.schema,
        dataset.posts.rows(),
        dataset.skipped,
        [arrange(dataset.posts, Split(it)).fingerprint for it in protocols],
        tagreuse.stats(dataset, validation=True).summary,
    )


@pytest.mark.parametrize("kind", ["sim", "parquet", "parquet.gz", "csv", "scattered", "lists"])
def test_spilled_and_unspilled_loads_agree(tmp_path, monkeypatch, kind):
    posts, source = load(DEMO).posts, tmp_path / f"x.{kind}"
    table = posts.select(
        "user", "resource", "time", "title", "tags", private=pl.col("time") % 3 < 1
    )
    if kind == "sim":
        source = DEMO
    elif kind == "scattered":
        table.explode("tags").rename({"tags": "tag"}).sort("tag").write_csv(source)
    elif kind == "lists":  # every batch waits, as the whole file decides on the separator
        table.with_columns(pl.col("tags").list.join(";").str.to_uppercase()).write_csv(source)
    else:
        write(posts, source)
    in_memory = results(source)
    assert len(in_memory[1]) == len(posts) > 300
    lower_the_threshold(monkeypatch)
    assert results(source) == in_memory


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_scratch_files_have_no_name_and_go_with_the_last_column(tmp_path, monkeypatch):
    def mapped():
        gc.collect()
        with open("/proc/self/maps") as maps:  # noqa: PTH123
            return sum(str(tmp_path) in line for line in maps)

    lower_the_threshold(monkeypatch)
    monkeypatch.setattr("tagreuse_state.compiled.scratch.HOMES", [tmp_path])
    posts = load(DEMO).posts
    before, titles = mapped(), posts["title"]
    expected = titles.to_list()
    del posts
    assert before > mapped() > 0
    assert titles.to_list() == expected
    assert not os.listdir(tmp_path)  # noqa: PTH208
    del titles
    assert not mapped()


def test_a_full_disk_is_a_clear_error(monkeypatch):
    class Full(io.BytesIO):
        def write(self, _):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    lower_the_threshold(monkeypatch)
    monkeypatch.setattr(spill, "TemporaryFile", lambda **_: Full())
    rows = pl.DataFrame({"time": range(100)}).with_columns(tags=pl.lit("a, b"))
    for source in rows, rows.rename({"tags": "tag"}):
        with pytest.raises(TagreuseError, match=r"scratch file.*No space left"):
            load(source)


def test_a_further_text_of_a_post_is_read_and_written(tmp_path):
    script = """
import polars as pl
from tagreuse_state import changes
changes.PHRASES += ("long_note",)
from producers.load import load
from producers.write import write
notes = ["=1", None, "two\\nlines"]
rows = pl.DataFrame({"long_note": notes}).with_columns(tag=pl.lit("a"), time=1_700_000_000)
for name in "x.parquet", "x.csv", "x.jsonl":
    write(load(rows).posts, name)
    assert load(name).posts["long_note"].to_list() == notes, name
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
