import csv
import os

import polars as pl
import pytest
from click.testing import CliRunner
from hypothesis import example, given, settings
from hypothesis import strategies as st

from producers.write import write
from tagreuse.cli import main
from tagreuse_state.changes import decode_change
from tagreuse_state.protocols import arrange
from tagreuse_state.settings import Split
from tests.readers.helpers import CLEAN, POSTS, T, posts, read

SUFFIXES = [".csv", ".tsv", ".parquet", ".jsonl", ".txt", ".csv.gz", ".JSONL.XZ"]
AWKWARD = ["=1+1", "'=a", "''-b", "@c", "+d", "a,b", '";"', 'q"', "a;=b", "a\nb", "a\r\nb", "a\tb",
           "%u002c", "%u0025u00", "[]", '["x"]', "NA", "007", "a\\", "É"]  # fmt: skip
NAMES = st.text("a'=\",;\t\n\r\\%u02c[] é", min_size=1, max_size=6).filter(str.strip)


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


@pytest.mark.parametrize("suffix", SUFFIXES)
@settings(max_examples=15)
@given(names=st.lists(NAMES, min_size=1, max_size=8))
@example(names=AWKWARD)
def test_a_round_trip_keeps_every_name_intact(tmp_path, suffix, names):
    frame = pl.DataFrame(
        {"user": names, "resource": names, "tags": [names] * len(names), "time": T}
    )
    original = read(frame).posts
    write(original, tmp_path / f"x{suffix}")
    assert read(tmp_path / f"x{suffix}").posts.rows() == original.rows()


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".jsonl"])
@pytest.mark.parametrize("times", [[T + 9.25, T, -5], [45_009, 45_000, 45_001]])
def test_a_round_trip_keeps_both_times_titles_and_flags(tmp_path, suffix, times):
    rows = {"user": "u", "resource": list("aab"), "tag": list("xxy"), "time": times}
    rest = {"title": ["=A", None, None], "private": [False, True, False], "held_out": [0, 0, 1]}
    original = read(pl.DataFrame(rows | rest), time_unit="s").posts
    write(original, tmp_path / f"x{suffix}")
    assert read(tmp_path / f"x{suffix}").posts.rows() == original.rows()


@pytest.mark.parametrize(("suffix", "separator"), [(".csv", ","), (".tsv", "\t"), (".txt", ";")])
def test_no_cell_starts_a_formula(tmp_path, suffix, separator):
    frame = pl.DataFrame(dict.fromkeys(("user", "resource", "tag", "title"), AWKWARD))
    write(read(frame.with_columns(time=T)).posts, tmp_path / f"x{suffix}")
    with (tmp_path / f"x{suffix}").open(newline="", encoding="utf-8") as file:
        cells = [cell for row in csv.reader(file, delimiter=separator) for cell in row]
    assert len(cells) >= 5 * len(AWKWARD)
    assert not [cell for cell in cells if cell.startswith(tuple("=+-@\t\r"))]


def test_a_split_for_tagrec_is_the_three_files_that_it_reads(put, tmp_path):
    result = run(
        "convert", put("in.csv", CLEAN), "--out", tmp_path / "x.txt", "--protocol", "paper"
    )
    assert result.exit_code == 0, result.output
    train, test, both = (
        (tmp_path / f"x{part}.txt").read_text() for part in ("_train", "_test", "")
    )
    assert train.splitlines() == [
        f'"2";"r1";"{T + 5}";"Café,NA";"";"";"user=ann"',
        f'"1";"r2";"{T + 60}";"slow food";"";"";"user=007"',
    ]
    assert test == f'"2";"r2";"{T + 120}";"café";"";"";"user=ann"\n'
    assert both == train + test


def test_a_split_under_last_tests_every_user(put, tmp_path):
    run("convert", put("in.csv", CLEAN), "--out", tmp_path / "x.csv", "--protocol", "last")
    assert posts(tmp_path / "x_test.csv") == POSTS[1:]
    assert read(tmp_path / "x.csv").posts["held_out"].to_list() == [False, True, True]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--out", "in.csv"], "pass --overwrite"),
        (["--out", "x.doc"], "Can't tell a format"),
        (["--out", "gone/x.csv"], "there is no folder"),
        (["--out", "x.csv", "--protocol", "all"], "no training part"),
        (["--out", "x.csv", "--encoding", "klingon"], "no text encoding named klingon"),
    ],
)
def test_a_refused_conversion_writes_nothing(put, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    result = run("convert", put("in.csv", CLEAN), *arguments)
    assert result.exit_code == 1
    assert cause in result.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == [CLEAN]


@pytest.mark.real_data
@pytest.mark.parametrize("name", ["x.txt", "x.csv"])
def test_a_converted_split_gives_each_user_the_same_stream(real_data, tmp_path, name):
    def stream(source):
        frame = arrange(read(source).posts, Split("paper")).frame.sort("user", maintain_order=True)
        return frame.select("user", "resource", "time", "tags", "scored", "held_out")

    run("convert", real_data / "lastfm-2k", "--out", tmp_path / name, "--protocol", "paper")
    assert stream(tmp_path / name).equals(stream(real_data / "lastfm-2k"))


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_simulated_posts_stay_labelled(put, tmp_path, suffix):
    original = read(put("in.csv", CLEAN))
    write(original.posts, tmp_path / f"x{suffix}", simulated=True)
    run("convert", tmp_path / f"x{suffix}", "--out", tmp_path / "y.csv", "--protocol", "last")
    assert not original.simulated
    assert read(tmp_path / "y.csv").simulated
    assert sorted(posts(tmp_path / f"x{suffix}")) == sorted(POSTS)


def test_options_for_a_split_are_not_ignored_without_one(put, tmp_path):
    refusal = run("convert", put("log.csv", CLEAN), "--out", tmp_path / "x.csv", "--validation")
    assert refusal.exit_code and "need a --protocol" in refusal.stderr


def test_an_older_split_cannot_hide_the_file_that_is_written(put, tmp_path):
    command = "convert", put("log.csv", CLEAN), "--out", tmp_path / "x.txt", "--overwrite"
    assert run(*command, "--protocol", "paper").exit_code == 0
    refusal = run(*command)
    assert refusal.exit_code and "would be loaded in place of" in refusal.stderr


def test_a_link_is_written_through_and_a_pipe_is_left_alone(put, tmp_path):
    source, target = put("in.csv", CLEAN), put("disk/x.csv", "older")
    (link := tmp_path / "link.csv").symlink_to(target)
    assert run("convert", source, "--out", link, "--overwrite").exit_code == 0
    assert link.is_symlink() and posts(target) == POSTS
    os.mkfifo(pipe := tmp_path / "pipe.csv")
    assert "not a regular file" in run("convert", source, "--out", pipe).stderr
    assert pipe.is_fifo()


def test_a_gzip_file_unpacks_under_its_own_name(put, tmp_path):
    run("convert", put("in.csv", CLEAN), "--out", tmp_path / "x.csv.gz")
    assert (tmp_path / "x.csv.gz").read_bytes()[10:].startswith(b"x.csv\0")


@pytest.mark.parametrize("suffix", [".jsonl", ".csv"])
def test_one_persons_export_comes_out_oldest_first(put, tmp_path, suffix):
    source = put("ann.csv", f"url,tag,added\nnew,a,{T + 1}\nold,a,{T}\n")
    run("convert", source, "--out", tmp_path / f"x{suffix}", "--user", "bo")
    assert [post[:2] for post in posts(tmp_path / f"x{suffix}")] == [("bo", "old"), ("bo", "new")]


def test_the_api_takes_every_line_that_is_written(put, tmp_path):
    huge = [f"{number:01000}" for number in range(300)]
    rows = [(-5, ["a"]), (2012.123456789, ["a"]), (7e9, ["a"]), (T, huge), (5, ["b"])]
    frame = pl.DataFrame(rows, schema={"time": float, "tags": list[str]}, orient="row")
    frame.with_columns(user=pl.lit("u")).write_parquet(tmp_path / "in.parquet")
    result = run("convert", tmp_path / "in.parquet", "--out", tmp_path / "x.jsonl")
    lines = (tmp_path / "x.jsonl").read_bytes().splitlines()
    assert [decode_change(line, T).time for line in lines] == [2012.123456789, 5]
    assert result.stderr.count("which the API refuses: 1.") == 3


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".jsonl"])
def test_a_round_trip_keeps_privacy_unsaid(tmp_path, suffix):
    frame = pl.DataFrame({"tag": "a", "time": [2012, T, T], "private": [None, True, False]})
    original = read(frame, time_unit="s").posts
    write(original, tmp_path / f"x{suffix}")
    assert original["private"].to_list() == [None, True, False]
    assert read(tmp_path / f"x{suffix}").posts.rows() == original.rows()


@pytest.mark.parametrize("user", ["ann", "7"])
@pytest.mark.parametrize("quote", ['"', ""])  # A spreadsheet drops the quotes.
def test_private_posts_stay_private_in_tagrecs_format(tmp_path, user, quote):
    private = [None, True, False]
    original = read(pl.DataFrame({"user": user, "tag": "a", "time": T, "private": private})).posts
    write(original, path := tmp_path / "x.txt", simulated=True)
    path.write_text(path.read_text().replace('"', quote))
    assert read(path).posts["private"].to_list() == private


@pytest.mark.parametrize("name", ["part.parquet", "part.csv"])
def test_a_sample_that_was_written_is_still_called_one(tmp_path, name):
    sample = "--sample-users=0.5", "--sample-seed=3"
    runner, file = CliRunner(), str(tmp_path / name)
    assert runner.invoke(main, ["simulate", "demo:scale=0.05", "-o", f"{file}.csv"]).exit_code == 0
    assert runner.invoke(main, ["convert", f"{file}.csv", *sample, "--out", file]).exit_code == 0
    shown = " ".join(runner.invoke(main, ["stats", file]).stdout.split())
    assert "Sampled: 50% of the users, sample seed 3, as its file was written" in shown
