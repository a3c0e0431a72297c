"""From times, as tables hold them, to Unix seconds. A time without a zone is in UTC.

dateutil could not replace this: it was 16 times slower, and misread GMT+0100 and EST.
"""

import re
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from producers.reading.table import Reading
from tagreuse_state.limits import LATEST_TIME

DAY = 86_400
SPREADSHEET_1970 = 25_569
YEARS = (1000, 2200)
USUAL_YEARS = (1500, 2200)
GUESSES = {
    (SPREADSHEET_1970, 73_051): ("days", "a spreadsheet's day numbers (else pass --time-unit s)"),
    (19e6, 22e6): ("dates", "YYYYMMDD (else pass --time-unit s)"),
    (19e12, 22e12): ("dates", "YYYYMMDDhhmmss"),
}
"""If all of a table's numbers lie in one of these spans, what they count and what to say."""
YEAR_1000 = -30_610_224_000
ISO = re.compile(r"\d{4}-\d\d-\d\d(?P<gap>[T ])[\d:.]+(?P<zone>Z|[+-][\d:]+)?")
COMPACT = r"^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)"
CLOCK = (
    r"(?i)(?:^|[T\s])(?<hour>\d\d?):(?<minute>[0-5]\d)"
    r"(?::(?<second>[0-5]\d|60)(?:[.,](?<fraction>\d{1,6})\d*)?)?"
    r"\s*(?:(?<half>[ap])\.?m\.?)?\s*(?:Z|UTC|GMT)?\s*"
    r"(?:(?<sign>[+-])(?<zone_hours>[01]?\d):?(?<zone_minutes>[0-5]\d)?)?(?:$|[\s,])"
)
FILLERS = r"\b(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?\b|\bat\b|\(.*\)"
PLAIN_DATES = ["%d/%B/%y", "%B/%d/%y", "%d/%B/%Y", "%B/%d/%Y", "%Y/%B/%d", "%Y/%m/%d"]
FORMATTED = r"^-?\d*[,.'’\sE][\d,.'’\sE+-]*$"
ROUNDED = r"^\d(?:[.,]\d{0,5})?E\+\d+$"
"""How a spreadsheet saves a long number, with its last digits lost."""


@dataclass
class DayOrder:
    """Whether 01/02/2024 has its day first, as far as the dates so far show."""

    day_first: bool | None
    doubtful: str | None = None
    """The first date that had to be read, day first, before that was known."""
    where: str | None = None


@dataclass
class Times:
    """Reads one table's times."""

    reading: Reading
    order: DayOrder
    usual_unit: str | None
    """The layout's own unit, if it has one."""
    ends: list[float] = field(default_factory=list)
    """The least and the greatest number so far."""
    lead_of_years: int = 0
    """How many more of the numbers so far are usual years than are not."""

    def observe(self, values: pl.Series) -> pl.Series:
        """The values that are numbers. Unless the user says, all of them settle what they count."""
        numbers = _numbers(values)
        if numbers.count() and not self.reading.options.time_unit:
            ends: list[Any] = [numbers.min(), numbers.max(), *self.ends]
            self.ends = [min(ends), max(ends)]
            self.lead_of_years += 2 * int(numbers.is_between(*USUAL_YEARS).sum()) - numbers.count()
        return numbers

    def _guess(self) -> tuple[str, str] | None:
        # As milliseconds, such numbers would all be in early 1970.
        guesses = {(7e8, LATEST_TIME): ("s", "seconds")} if self.usual_unit == "ms" else {}
        for (least, greatest), guess in (guesses if self.usual_unit else GUESSES).items():
            if self.ends and least <= self.ends[0] and self.ends[1] <= greatest:
                return guess
        return None

    def _has_years(self) -> bool:
        """Among small numbers 2012 is just a count, unless they are a few early years."""
        if self.usual_unit or not self.ends or self.ends[0] > YEARS[1]:
            return False
        if 9999 < self.ends[1] < 365 * DAY:
            return False
        return self.ends[0] >= YEARS[0] or (self.ends[1] <= YEARS[1] and self.lead_of_years > 0)

    def undecided(self) -> bool:
        """Whether a later number could change what those so far mean."""
        all_small = bool(self.ends) and self.ends[1] <= YEARS[1]
        return bool(self._guess()) or self._has_years() or all_small

    def seconds(self, values: pl.Series, numbers: pl.Series) -> pl.Series:
        """Null where a value is no time."""
        if values.dtype in (pl.Datetime, pl.Date):
            return _epoch(values)
        seconds = self._from_numbers(numbers)
        for parse in (_from_iso, self._from_words):
            if values.dtype == pl.String and seconds.null_count() > values.null_count():
                unread = (seconds.is_null() & values.is_not_null()).arg_true()
                seconds.scatter(unread, parse(values.gather(unread).str.strip_chars()))
        return seconds

    def _from_numbers(self, numbers: pl.Series) -> pl.Series:
        value, unit = pl.first(), self.reading.options.time_unit or self.usual_unit or "by size"
        if guess := self._guess():
            unit = guess[0]
            self.reading.note(f"times as {guess[1]}")
        if unit == "dates":
            digits = numbers.cast(pl.Int64, strict=False).cast(pl.String).str.pad_end(14, "0")
            return _parse(digits, ["%Y%m%d%H%M%S"])
        if unit == "days":
            seconds = ((value - SPREADSHEET_1970) * DAY).round(3)
        elif unit == "by size":
            if numbers.is_between(0, 365 * DAY).any():
                self.reading.note("small times as Unix seconds, which puts them in 1970")
            # From 1973 to 2200, the ranges of the four units don't meet.
            seconds = pl.when(value.abs() < 1e11).then(value)
            for per_second in (1e3, 1e6, 1e9):
                seconds = seconds.when(value.abs() < 1e11 * per_second).then(value / per_second)
        else:
            seconds = value / {"s": 1, "ms": 1000}[unit]
        sound = value.is_finite() & (value > YEARS[1] if self._has_years() else True)
        return numbers.to_frame().select(pl.when(sound).then(seconds)).to_series()

    def _from_words(self, text: pl.Series) -> pl.Series:
        """Any date, with or without a clock time somewhere in it."""
        distinct = text.unique(maintain_order=True)
        spelled = distinct.str.replace(COMPACT, "$1-$2-$3 $4:$5:$6")
        dates = spelled.str.replace(CLOCK, " ")
        days = dates.unique(maintain_order=True)
        seconds = _with_clock(dates.replace_strict(days, self._midnights(days)), spelled)
        return text.replace_strict(distinct, seconds)

    def _midnights(self, days: pl.Series) -> pl.Series:
        parts = (
            days.str.to_lowercase()
            .str.replace_all(FILLERS, "")
            .str.replace(r"(\d)(?:st|nd|rd|th)\b", "$1")
            .str.replace(r"^\s*\d\d-\d\d-\d\d\s*$", "")  # its year may as well come first
            .str.replace_all(r"[\s,./-]+", "/")
            .str.strip_chars("/")
        )
        plain = _parse(parts, PLAIN_DATES)
        day_first = _parse(parts, ["%d/%m/%y", "%d/%m/%Y"])
        month_first = _parse(parts, ["%m/%d/%y", "%m/%d/%Y"])
        if self.order.day_first is None:
            if (proofs := day_first.filter(day_first.is_null() != month_first.is_null())).len():
                self.order.day_first = proofs[0] is not None
            elif (differ := day_first.ne_missing(month_first)).any():
                self.order.doubtful = self.order.doubtful or days.filter(differ)[0].strip()
        if self.order.day_first is not None and (day_first.count() or month_first.count()):
            self.reading.note(f"dates with the {'day' if self.order.day_first else 'month'} first")
        return plain.fill_null(month_first if self.order.day_first is False else day_first)


def _numbers(values: pl.Series) -> pl.Series:
    """Null where a value is no number, however a spreadsheet may have formatted it."""
    numbers = values.cast(pl.Float64, strict=False).fill_nan(None)
    if values.dtype != pl.String:
        return numbers if values.dtype.is_numeric() else numbers.clear(values.len())
    if values.cast(pl.Int64, strict=False).count() == values.count():
        return numbers
    formatted = values.str.contains(FORMATTED).arg_true()
    text = values.gather(formatted).str.strip_chars().str.replace(ROUNDED, "")
    grouped = text.str.contains(r"^-?\d{1,3}(?:[,.'’\s]\d{3}){2,}$")
    text = text.str.replace_all(r"[^-\d]", "").zip_with(grouped, text)
    text = text.str.replace(r"^(\d{4,}),(\d+)$", "$1.$2")
    return numbers.scatter(formatted, text.cast(pl.Float64, strict=False))


def _epoch(moments: pl.Series) -> pl.Series:
    microseconds = moments.dt.epoch("us")
    return microseconds // 10**6 + microseconds % 10**6 / 1e6


def _parse(text: pl.Series, formats: list[str]) -> pl.Series:
    """By the first format that fits. `%Y` takes two digits too, which no file means."""
    found = pl.repeat(None, text.len(), dtype=pl.Float64, eager=True)
    for spelling in formats:
        seconds = _epoch(text.str.to_datetime(spelling, time_unit="us", strict=False))
        found = found.fill_null(seconds.set((seconds < YEAR_1000).fill_null(False), None))
    return found


def _from_iso(text: pl.Series) -> pl.Series:
    """The usual spellings need not be taken apart. Most columns keep to one."""
    found = ISO.fullmatch(text[0])
    zone = "%#z" if found and found["zone"] else ""
    return _parse(text, [f"%Y-%m-%d{found['gap']}%H:%M:%S%.f{zone}"] if found else [])


def _with_clock(midnights: pl.Series, text: pl.Series) -> pl.Series:
    parts = text.str.extract_groups(CLOCK).struct.unnest()
    parts = parts.with_columns(pl.col("fraction").str.pad_end(6, "0"))
    parts = parts.with_columns(pl.exclude("half", "sign").cast(pl.Int64, strict=False).fill_null(0))
    half, hour = pl.col("half").str.to_lowercase(), pl.col("hour")
    minutes = (hour % 12 + 12 * (half == "p")).fill_null(hour) * 60 + pl.col("minute")
    zone = pl.col("zone_hours") * 60 + pl.col("zone_minutes")
    in_utc = minutes + pl.when(pl.col("sign") == "-").then(zone).otherwise(-zone)
    seconds = in_utc * 60 + pl.col("second") + midnights + pl.col("fraction") / 1e6
    return parts.select(pl.when(hour <= 24).then(seconds)).to_series()
