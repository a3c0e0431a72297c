"""Anyone's table: its formats, its columns and its lists of tags."""

import datetime
import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from producers.dataset import POST_SCHEMA
from tagreuse_state.tags import distinct_tags
from tests.readers.helpers import CLEAN, POSTS, T, posts, read, refusal

BY_TAG = pl.read_csv(CLEAN.encode(), schema_overrides={"user": pl.String})
BY_POST = pl.DataFrame(POSTS, schema=["User ID", "URL", "created_at", "Tags"], orient="row")


@pytest.mark.parametrize("frame", [BY_TAG, BY_POST], ids=["by tag", "by post"])
def test_every_format_gives_the_same_posts(frame, tmp_path):
    frame.write_parquet(tmp_path / "x.parquet")
    frame.write_ndjson(tmp_path / "x.jsonl")
    frame.write_json(tmp_path / "x.json")
    frame.write_excel(tmp_path / "x.xlsx")
    pandas = pd.DataFrame(frame.to_dict(as_series=False))
    pandas.to_csv(tmp_path / "x.csv")
    pandas.to_csv(tmp_path / "x.tsv", sep="\t", index=False)
    for source in [*tmp_path.iterdir(), frame, frame.lazy(), pandas]:
        assert posts(source) == POSTS, source
        assert read(source).posts.schema == POST_SCHEMA


@settings(max_examples=40)
@given(
    st.lists(
        st.tuples(
            st.sampled_from("ab"),
            st.sampled_from("xyz"),
            st.sampled_from(["t", " T", "é", "e\u0301", "ΑΣ", "", " ", None]),
            st.integers(T, T + 3),
        ),
        max_size=20,
    )
)
def test_rows_merge_into_posts_as_a_plain_loop_merges_them(small_chunks, rows):
    rows = [*rows, ("a", "x", "sure", T)]
    merged = {}
    for user, resource, tag, time in rows:
        merged.setdefault((user, resource), []).append((tag or "", time))
    expected = [
        (*key, max(time for _, time in uses), uses[-1][1], list(tags), list(tags.values()), None)
        for key, uses in merged.items()
        if (tags := distinct_tags(tag for tag, _ in uses))
    ]
    frame = pl.DataFrame(rows, schema=["user", "resource", "tag", "time"], orient="row")
    assert read(frame).posts.rows() == expected


def test_a_pandas_frame_may_have_gaps_zones_arrays_and_an_index():
    frame = pd.DataFrame(
        {
            "user": [1.0, np.nan],
            "item": pd.Categorical(["a", "b"]),
            "tags": [np.array(["x", "y"]), np.nan],
            "time": pd.to_datetime([T, T], unit="s", utc=True).tz_convert("Asia/Tokyo"),
        }
    )
    assert posts(frame.set_index("time")) == [("1", "a", T, ["x", "y"])]


def test_a_workbook_may_have_a_cover_a_title_and_real_dates(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "x.xlsx") as book:
        book.add_worksheet("Cover").write(0, 0, "Our tags")
        sheet = book.add_worksheet("Log")
        sheet.write(1, 1, "Export")
        sheet.write_row(3, 1, ["User", "Item", "Tag", "Date"])
        sheet.write_row(4, 1, [12345678901, 2, 1984])
        date = book.add_format({"num_format": "dd/mm/yyyy"})
        sheet.write_datetime(4, 4, datetime.datetime(2023, 11, 14, 22, 13, 20), date)
        sheet.write_row(6, 1, [1, 2, "a", "soon"])
    assert "sheet Log, row 7: 'soon' is not a time" in refusal(tmp_path / "x.xlsx")
    assert posts(tmp_path / "x.xlsx", skip_bad_rows=True) == [("12345678901", "2", T, ["1984"])]


def test_options_name_unusual_columns_or_number_them(put):
    body = CLEAN.partition("\n")[2]
    source = put("x.csv", "Wer,Was,Wort,Wann\n" + body)
    assert "no tags column. Its columns are: Wer, Was, Wort, Wann" in refusal(source)
    assert "--time-column" in refusal(source, tag_column="wort")
    assert "no column 'who'" in refusal(source, user_column="who")
    roles = ["user_column", "resource_column", "tag_column", "time_column"]
    assert posts(source, **dict(zip(roles, ["wer", "was", "wort", "wann"], strict=True))) == POSTS
    numbers = dict(zip(roles, "1234", strict=True))
    assert posts(source, **numbers) == POSTS
    assert "has no header" in refusal(put("bare.csv", body))
    assert posts(put("bare.csv", body), **numbers) == POSTS


def test_without_a_resource_column_each_row_is_its_own(put, notes):
    source = put("x.csv", f"user,tags,time\nann,a|b,{T}\n\nann,a,{T}\n")
    assert posts(source) == [("ann", "1", T, ["a", "b"]), ("ann", "2", T, ["a"])]
    assert "each row is its own resource" in notes.text


def lists(cells, **options):
    frame = pl.DataFrame({"user": "u", "item": range(len(cells)), "tags": cells, "time": T})
    return read(frame, **options).posts["tags"].to_list()


@pytest.mark.parametrize(
    "cell",
    ["a b,c", "a b; c", "|a b|c|", "<a b><c>", "a b\nc", '["a b", "c"]', "['a b' 'c']",
     '{"a b",c}', "[a b, c]"],
)  # fmt: skip
def test_a_cell_may_list_its_tags_in_many_ways(cell):
    assert lists([cell, "d", None]) == [["a b", "c"], ["d"]]


def test_a_list_in_brackets_keeps_commas_quotes_and_escapes():
    tags = ["a,b", 'say "hi"', "it's", "😀"]
    assert lists([json.dumps(tags), repr(tags)]) == [tags, tags]


def test_spaces_divide_tags_only_if_nothing_else_does():
    assert lists(["a b", '"new york" c']) == [["a", "b"], ["new york", "c"]]
    assert lists(["a b"], tag_separator="none") == [["a b"]]
    assert lists(["a b/c"], tag_separator="/") == [["a b", "c"]]
    frame = pl.DataFrame({"user": "u", "tags": ["a b"] * 9 + ["a,b c"], "time": T})
    assert "--tag-separator" in refusal(frame)


def test_a_row_per_tag_is_not_split_even_under_a_plural_header(put):
    assert posts(put("x.csv", CLEAN.replace("tag", "tags"))) == POSTS


def test_hashtags_come_from_a_text_column():
    text = "#Tea at #café_2, not #1, a#b, &#x27; or https://x.example/#top (#日本)"
    frame = pl.DataFrame({"user": "u", "said": [text, "none"], "tags": "other", "time": T})
    dataset = read(frame, hashtags_from="said")
    assert dataset.posts["tags"].to_list() == [["tea", "café_2", "日本"]]
    assert dataset.skipped == {"posts without tags": 1}
    assert posts(frame.drop("tags").rename({"said": "text"}))[0][3] == ["tea", "café_2", "日本"]


def test_a_live_runs_export_loads_with_its_optional_keys(put, small_chunks):
    records = [
        {"user": 1, "resource": "a", "tags": ["x,y", 7], "time": T},
        {"user": "u", "resource": "b", "tags": ["x"], "time": "2023-11-14T22:13:20Z"},
        {
            "user": "u",
            "resource": "c",
            "tags": ["x"],
            "time": T + 0.5,
            "private": True,
            "title": "C",
        },
    ]
    for count in (1, 3):
        source = put("export", "".join(json.dumps(record) + "\n" for record in records[:count]))
        assert posts(source)[0] == ("1", "a", T, ["x,y", "7"])
    assert read(source).posts.select("time", "private", "title").rows() == [
        (T, None, None),
        (T, None, None),
        (T + 0.5, True, "C"),
    ]


def test_a_sample_takes_whole_users_by_seed_whatever_the_order():
    frame = pl.DataFrame({"user": list(range(2000)) * 2, "tag": "a", "time": T})
    dataset = read(frame, sample_users=0.1)
    users = set(dataset.posts["user"])
    assert 150 < len(users) < 250
    assert dataset.posts.height == 2 * len(users)
    assert dataset.skipped == {"rows of users outside the sample": 4000 - 2 * len(users)}
    assert set(read(frame.reverse(), sample_users=0.1).posts["user"]) == users
    assert set(read(frame, sample_users=0.1, sample_seed=1).posts["user"]) != users
    assert "Raise --sample-users" in refusal(frame, sample_users=1e-9)


def test_the_files_of_one_dataset_divide_their_tags_alike(put):
    header = "user,resource,tags,time\n"
    listed, single = f'{header}ann,1,"slow food, tea",{T}\n', f"{header}ann,2,slow food,{T}\n"
    put("split/x_test.csv", single)
    assert posts(put("split/x_train.csv", listed))[1][3] == ["slow food"]
    put("folder/a.csv", single)
    assert "but 'space' in an earlier file" in refusal(put("folder/b.csv", listed).parent)
