import polars as pl
import pytest

from tests.readers.helpers import T, read, refusal

MIDNIGHT = 1_699_920_000


def frame(*values):
    return pl.DataFrame({"user": "u", "tag": "a", "time": values})


def times(*values, **options):
    return read(frame(*values), **options).posts["time"].to_list()


@pytest.mark.parametrize(
    "written",
    [T, T * 1000, T * 10**6, T * 10**9, f" {T}.0 ", "1,700,000,000", "1 700 000 000", "1.7e9",
     45244.92592593, "45244,92592593", 20231114221320, "20231114T221320Z",
     "2023-11-14T22:13:20Z", "2023-11-14 22:13:20", "2023-11-14T23:13:20+01:00",
     "2023-11-14 22:13:20.000+00", "2023-11-14 17:13:20 -0500", "2023/11/14 22:13:20 UTC",
     "14/11/2023 22:13:20", "14.11.23 22:13:20", "11/14/2023 10:13:20 PM", "14-Nov-23 22:13:20",
     "November 14th, 2023 at 10:13:20 p.m.", "Tue Nov 14 22:13:20 +0000 2023",
     "Tue, 14 Nov 2023 22:13:20 GMT"],
)  # fmt: skip
def test_one_moment_in_many_spellings(written):
    assert times(written) == [T]


@pytest.mark.parametrize(
    "written", ["2023-11-14", "20231114", 45244, "14 Nov 2023", "11/14/23 12:00 AM"]
)
def test_a_date_is_its_midnight(written):
    assert times(written) == [MIDNIGHT]


def test_spellings_may_be_mixed_and_small_numbers_are_seconds():
    assert times("1", "2023-11-14", f"{T}000", "2023-11-14T22:13:20Z") == [1, MIDNIGHT, T, T]
    assert times(45244, time_unit="s") == [45244]


def test_date_and_clock_may_have_a_column_each():
    assert read(frame("22:13:20").with_columns(Date=pl.lit("2023-11-14"))).posts["time"][0] == T


def test_day_and_month_are_never_guessed():
    message = refusal(frame("03/03/2023", "01/02/2023 10:00"))
    assert "row 2: '01/02/2023' is ambiguous" in message
    assert "--day-first or --month-first" in message
    assert times("01/02/1970", day_first=True) == [31 * 86400]
    assert times("01/02/1970", day_first=False) == [86400]
    assert "'13/01/1970' is not a time" in refusal(frame("13/01/1970"), day_first=False)


def test_an_ambiguous_last_row_time_is_named_too():
    posts = frame(5).with_columns(last_row_time=pl.lit("01/02/2023"))
    assert "'01/02/2023' is ambiguous" in refusal(posts)


@pytest.mark.parametrize(("late", "day"), [("13/01/1970", 31), ("01/13/1970", 1)])
def test_a_date_far_down_the_file_settles_the_order(put, small_chunks, late, day):
    dataset = read(put("x.csv", "user,tag,time\n" + "u,a,01/02/1970\n" * 20 + f"u,a,{late}\n"))
    assert dataset.posts["time"].to_list() == [day * 86400] * 20 + [12 * 86400]
    assert dataset.rows == 21


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ("soon", "'soon' is not a time"),
        ("inf", "'inf' is not a time"),
        ("2023-02-30", "is not a time"),
        ("2023-11-14 25:00", "is not a time"),
        ("2023-11-14 10:00 EST", "is not a time"),
        ("23-11-14", "is not a time"),
        (None, "the time is missing"),
        ("17000000000", "after the year 2200"),
        ("1.70001E+12", "a spreadsheet has rounded the time"),
    ],
)
def test_what_is_no_time_is_named(written, cause):
    message = refusal(frame(str(T), written))
    assert "row 2: " in message
    assert cause in message


def test_a_bare_year_is_no_unix_time():
    for others in (["1999"], ["1492"], ["800", "1999"], ["2023-11-14"], [str(T)]):
        assert "row 1: '2012' is a year, not a time" in refusal(frame("2012", *others))
    assert times(2012, time_unit="s") == [2012]
    assert times(2012, 5) == [2012, 5]
