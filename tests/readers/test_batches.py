"""No result depends on where a batch ends, and tagreuse's own export loads as it is."""

import csv
import io
import json

import msgspec
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tagreuse_state.errors import TagreuseError
from tagreuse_state.limits import LATEST_TIME
from tagreuse_state.tags import distinct_tags
from tests.readers.helpers import T, posts, read

CELLS = {
    "tags": ["a", "a b", "a b c", "a, b", "a;b", "[a, b]", '["a b"]', ""],
    "time": [T, T, 5, 2012, 45_000, 20231114, "01/02/2024", "13/02/2024", "02/13/2024",
             "2024-01-02 03:04:05.123456789", "2024-01-02T03:04:05Z"],
    "title": ["A", 'A 9" tin', "two\nlines"],
    "user": ["u", "v"],
    "url": ["r", "s", "t"],
    "shared": ["yes", "no"],
}  # fmt: skip
VALUES = {name: st.sampled_from(values) for name, values in CELLS.items()}
REQUIRED = {name: VALUES[name] for name in ("time", "tags")}
OPTIONAL = {name: VALUES[name] for name in CELLS if name not in REQUIRED}
ROWS = st.lists(st.fixed_dictionaries(REQUIRED, optional=OPTIONAL), min_size=2, max_size=7)


def as_csv(rows):
    written = io.StringIO()
    writer = csv.DictWriter(written, [it for it in CELLS if any(it in row for row in rows)])
    writer.writeheader()
    writer.writerows(rows)
    return written.getvalue()


def as_json_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def outcome(source, chunk_size, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("producers.reading.text.CHUNK_SIZE", chunk_size)
        try:
            dataset = read(source, **options)
        except TagreuseError as error:
            return str(error)
    return dataset.posts.rows(), dataset.skipped, dataset.rows


@pytest.mark.parametrize("write", [as_csv, as_json_lines])
@settings(max_examples=40)
@given(rows=ROWS, skip=st.booleans())
@example(rows=[{"tags": "a b", "time": 45_000}, {"tags": "a, b", "time": 5}], skip=False)
@example(rows=[{"tags": "a", "time": 2012}, {"tags": "a", "time": 5, "user": "u"}], skip=True)
def test_no_result_depends_on_where_a_batch_ends(put, write, rows, skip):
    source = put("log", write(rows))
    assert outcome(source, 20, skip_bad_rows=skip) == outcome(source, 2**20, skip_bad_rows=skip)


@pytest.mark.parametrize("separator", [None, ";"])
def test_lists_may_stand_among_cells_of_text(put, separator):
    rows = [{"tags": tags, "time": T} for tags in (["a;b", "c"], "d;e", ["f g"])]
    for size in (20, 2**20):
        found = outcome(put("x.jsonl", as_json_lines(rows)), size, tag_separator=separator)[0]
        assert [post[4] for post in found] == [["a;b", "c"], ["d", "e"], ["f g"]]


@pytest.mark.parametrize("odd", ['u,2,"b, c",5,A 9" tin\n', '  \nu,2,"b, c",5,\n'])
def test_an_odd_row_does_not_settle_the_separator(put, odd):
    source = put("x.csv", f"user,url,tags,time,title\nu,1,slow food,5,\n{odd}")
    assert [post[3] for post in posts(source)] == [["slow food"], ["b", "c"]]


@pytest.mark.parametrize("odd", ["a b", 'a"b', "", "\n"])
def test_a_key_may_first_show_at_the_end_beside_any_other(put, small_chunks, odd):
    rows = [{"tags": ["a"], "time": T, odd: 1}] * 9 + [{"tags": ["a"], "time": T, "private": True}]
    assert read(put("x.jsonl", as_json_lines(rows))).posts["private"].to_list() == [None] * 9 + [
        True
    ]


def test_a_short_row_and_a_long_one_do_not_cancel_out(put):
    source = put("x.csv", f"user,url,tag,time\nu,1,a\nu,2,b,{T},x\nu,3,c,{T}\n")
    assert read(source, skip_bad_rows=True).skipped == {"malformed rows": 2}


AWKWARD = [" a ", " ", "null", "NA", "NaN", "007", "1.0", "a,b c", ".dot", "&amp;", '["x"]', "time",
           "\uffff", "\ufeff", "\0", "a\u2028b\r\n", "'=1", "<meta charset=latin-1>"]  # fmt: skip
NAMES = st.sampled_from(AWKWARD) | st.text(min_size=1, max_size=5)
TAGS = st.lists(NAMES, max_size=4).map(lambda tags: list(distinct_tags(tags).values())).filter(bool)
TIMES = st.sampled_from([0, 5, 2012, 45_000, 20231114, T]) | st.floats(0, LATEST_TIME)
EXPORTED = st.fixed_dictionaries(
    {"user": NAMES, "resource": st.just("r") | NAMES, "tags": TAGS, "time": TIMES},
    optional={"title": NAMES, "private": st.just(True)},
)


@settings(max_examples=80)
@given(
    st.lists(EXPORTED, min_size=1, max_size=5, unique_by=lambda it: (it["user"], it["resource"])),
    st.sampled_from(["x.jsonl", "export"]),
)
def test_our_own_export_loads_verbatim(put, small_chunks, exported, name):
    loaded = read(put(name, msgspec.json.Encoder().encode_lines(exported))).posts
    loaded = loaded.drop("tags", "last_row_time").rename({"spellings": "tags"}).to_dicts()
    assert [{key: it for key, it in post.items() if it is not None} for post in loaded] == exported
