import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tagreuse_state.algorithms import choose
from tagreuse_state.changes import Post, decode_change
from tagreuse_state.engine import Engine
from tagreuse_state.errors import TagreuseError
from tagreuse_state.posts import Posts
from tagreuse_state.settings import Settings, check_run_name

NOW = 1_700_000_000.0
POST = {"user": "ann", "resource": "r", "tags": ["Python"], "time": NOW}
BATCH = Posts.of([Post("ann", "r", ["Café", "b"], 1.0, "Title"), Post("bob", "r", ["b"], 2.0)])


def decode(**fields):
    return decode_change(json.dumps(POST | fields).encode(), NOW)


@pytest.mark.parametrize("time", [NOW, None, "2023-11-14T22:13:20", "2023-11-14T23:13:20+01:00"])
def test_spellings_of_a_time(time):
    assert decode(time=time).time == NOW


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"tags": "python"}, r"Expected `array`.*tags"),
        ({"tags": [" "]}, "no tags"),
        ({"tags": list(map(str, range(2001)))}, "2000"),
        ({"user": ""}, "user"),
        ({"title": "x" * 300_000}, "limit"),
        ({"time": NOW * 1000}, "milliseconds"),
        ({"time": -1}, "before 1970"),
        ({"time": True}, "not Unix seconds"),
        ({"time": "yesterday"}, "not Unix seconds"),
        ({"version": 2}, "unknown version"),
        ({"kind": "like"}, "kind"),
        ({"Private": True}, "unknown field"),
    ],
)
def test_a_bad_message_is_refused_with_its_cause(fields, cause):
    with pytest.raises(TagreuseError, match=cause):
        decode(**fields)


@pytest.mark.parametrize("raw", [b"", b"[]", b"\xff", b'{"a": "\xff"}', b'{"a":' + b"[" * 99_999])
def test_what_is_not_a_json_object_is_refused(raw):
    with pytest.raises(TagreuseError, match="not a JSON object"):
        decode_change(raw, NOW)


def test_a_batch_survives_encoding_and_slicing():
    assert Posts.decode(BATCH.encode()).encode() == BATCH.encode()
    assert BATCH.slice(1, 2).encode() == Posts.of([Post("bob", "r", ["b"], 2.0)]).encode()


@given(st.integers(0, len(BATCH.encode()) - 1), st.integers(0, 255))
def test_a_damaged_batch_is_refused_or_harmless(place, byte):
    raw = bytearray(BATCH.encode())
    raw[place] = byte
    try:
        posts = Posts.decode(bytes(raw))
    except TagreuseError:
        return
    engine = Engine(Settings(algorithms=choose("counting")))
    engine.process(posts)
    assert engine.position == 2
    assert np.isfinite(engine.state.posts.rows["time"]).all()


@pytest.mark.parametrize("name", ["", "..", "../x", "a/b", "-x", "a\n", "x" * 101])
def test_a_run_name_cannot_leave_its_folder(name):
    with pytest.raises(TagreuseError, match="can't name a run"):
        check_run_name(name)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("bl", "did you mean bll"),
        ("bll:d=9", "0.01 to 2"),
        ("girp:d=1", "no parameter"),
        (",", "from 1"),
    ],
)
def test_a_bad_algorithm_is_refused_with_its_cause(text, cause):
    with pytest.raises(TagreuseError, match=cause):
        choose(text)


def test_algorithms_get_one_spelling():
    assert choose("BLL:d=0.50, bll, bll:d=.3") == ("bll", "bll:d=0.3")
