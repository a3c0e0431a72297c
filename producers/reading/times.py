"""From times, as tables hold them, to Unix seconds. A time without a zone is in UTC."""

from dataclasses import dataclass

import polars as pl

from producers.reading.table import Reading
from tagreuse_state.limits import LATEST_TIME

DAY = 86_400
SPREADSHEET_1970 = 25_569
SPREADSHEET_2100 = 73_051
YEAR_1000 = -30_610_224_000
ISO_FORMATS = [f"%Y-%m-%d{gap}%H:%M:%S%.f{zone}" for gap in "T " for zone in ("", "%#z")]
CLOCK = (
    r"(?i)(?:^|[T\s])(?<hour>\d\d?):(?<minute>[0-5]\d)(?::(?<second>(?:[0-5]\d|60)(?:[.,]\d+)?))?"
    r"\s*(?:(?<half>[ap])\.?m\.?)?\s*(?:Z|UTC|GMT)?\s*"
    r"(?:(?<sign>[+-])(?<zone_hours>[01]?\d):?(?<zone_minutes>[0-5]\d)?)?(?:$|[\s,])"
)
FILLERS = r"\b(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?\b|\bat\b|\(.*\)"
PLAIN_DATES = ["%d/%B/%y", "%B/%d/%y", "%d/%B/%Y", "%B/%d/%Y", "%Y/%B/%d", "%Y/%m/%d"]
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
    unit: str | None
    """What numbers count. Unless the user says, the first numbers settle it."""
    usual_unit: str | None
    """The layout's own unit, if it has one."""

    def seconds(self, values: pl.Series) -> pl.Series:
        """Null where a value is no time."""
        if values.dtype in (pl.Datetime, pl.Date):
            return _epoch(values)
        if values.dtype.is_numeric():
            return self._from_numbers(values.cast(pl.Float64))
        text = values.cast(pl.String).str.strip_chars()
        seconds = self._from_numbers(text.cast(pl.Float64, strict=False))
        rounded = text.str.contains("E+", literal=True)
        if rounded.any():
            seconds = seconds.set(text.str.contains(ROUNDED).fill_null(False), None)
        for parse in (_from_iso, self._from_formatted_numbers, self._from_words):
            if seconds.null_count() > text.null_count():
                unread = (seconds.is_null() & text.is_not_null()).arg_true()
                seconds.scatter(unread, parse(text.gather(unread)))
        return seconds

    def _from_numbers(self, numbers: pl.Series) -> pl.Series:
        numbers = numbers.fill_nan(None)
        if numbers.null_count() == numbers.len():
            return numbers
        self.unit = self.unit or self._guess_unit(numbers.drop_nulls())
        value = pl.first()
        if self.unit == "dates":
            return _epoch(_compact_dates(numbers))
        if self.unit == "days":
            seconds = ((value - SPREADSHEET_1970) * DAY).round(3)
        elif self.unit == "by size":
            # From 1973 to 2200, the ranges of the four units don't meet.
            seconds = pl.when(value.abs() < 1e11).then(value)
            for per_second in (1e3, 1e6, 1e9):
                seconds = seconds.when(value.abs() < 1e11 * per_second).then(value / per_second)
        else:
            seconds = value / {"s": 1, "ms": 1000}[self.unit]
        return numbers.to_frame().select(pl.when(value.is_finite()).then(seconds)).to_series()

    def _guess_unit(self, numbers: pl.Series) -> str:
        if self.usual_unit:  # as milliseconds, these would all be in early 1970
            return "s" if numbers.is_between(7e8, LATEST_TIME).all() else self.usual_unit
        if numbers.is_between(SPREADSHEET_1970, SPREADSHEET_2100).all():
            self.reading.note("times as a spreadsheet's day numbers (else pass --time-unit s)")
            return "days"
        starts_with_year = numbers.is_between(19e6, 22e6) | numbers.is_between(19e12, 22e12)
        if starts_with_year.all() and _compact_dates(numbers).null_count() * 2 < numbers.len():
            self.reading.note("times as YYYYMMDD (else pass --time-unit s)")
            return "dates"
        if numbers.is_between(0, 365 * DAY).all():  # perhaps years, or a count
            self.reading.note("times as Unix seconds, which puts them in 1970")
        return "by size"

    def _from_formatted_numbers(self, text: pl.Series) -> pl.Series:
        value = pl.first()
        grouped = value.str.contains(r"^-?\d{1,3}(?:[,.'’\s]\d{3}){2,}$")
        plain = (
            pl.when(grouped)
            .then(value.str.replace_all(r"[^-\d]", ""))
            .when(value.str.contains(r"^\d{4,},\d+$"))
            .then(value.str.replace(",", "."))
        )
        return self._from_numbers(
            text.to_frame().select(plain.cast(pl.Float64, strict=False)).to_series()
        )

    def _from_words(self, text: pl.Series) -> pl.Series:
        """Any date, with or without a clock time somewhere in it."""
        distinct = text.unique(maintain_order=True)
        spelled = distinct.str.replace(
            r"^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)", "$1-$2-$3 $4:$5:$6"
        )
        dates = spelled.str.replace(CLOCK, " ")
        days = dates.unique(maintain_order=True)
        seconds = dates.replace_strict(days, self._midnights(days)) + _clock_seconds(spelled)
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
            if lead := month_first.null_count() - day_first.null_count():
                self.order.day_first = lead > 0
            elif (differ := day_first.ne_missing(month_first)).any():
                self.order.doubtful = self.order.doubtful or days.filter(differ)[0].strip()
        if self.order.day_first is not None and (day_first.count() or month_first.count()):
            self.reading.note(f"dates with the {'day' if self.order.day_first else 'month'} first")
        return plain.fill_null(month_first if self.order.day_first is False else day_first)


def _epoch(moments: pl.Series) -> pl.Series:
    microseconds = moments.dt.epoch("us")
    return microseconds // 10**6 + microseconds % 10**6 / 1e6


def _parse(text: pl.Series, formats: list[str]) -> pl.Series:
    """By the first format that fits. `%Y` takes two digits too, which no file means."""
    found = pl.Series([None], dtype=pl.Float64).new_from_index(0, text.len())
    for spelling in formats:
        seconds = _epoch(text.str.to_datetime(spelling, time_unit="us", strict=False))
        found = found.fill_null(seconds.set((seconds < YEAR_1000).fill_null(False), None))
    return found


def _from_iso(text: pl.Series) -> pl.Series:
    """The usual spellings, which need not be taken apart."""
    return _parse(text, [iso for iso in ISO_FORMATS if _parse(text.head(3), [iso]).count()])


def _compact_dates(numbers: pl.Series) -> pl.Series:
    digits = numbers.cast(pl.Int64, strict=False).cast(pl.String).str.pad_end(14, "0")
    return digits.str.to_datetime("%Y%m%d%H%M%S", time_unit="us", strict=False)


def _clock_seconds(text: pl.Series) -> pl.Series:
    def number(name: str) -> pl.Expr:
        return pl.col(name).str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0)

    half = pl.col("half").str.to_lowercase()
    hour = (
        pl.when(half.is_null())
        .then(number("hour"))
        .otherwise(number("hour") % 12 + 12 * (half == "p"))
    )
    zone = number("zone_hours") * 3600 + number("zone_minutes") * 60
    seconds = hour * 3600 + number("minute") * 60 + number("second")
    in_utc = seconds + pl.when(pl.col("sign") == "-").then(zone).otherwise(-zone)
    clocks = text.str.extract_groups(CLOCK).struct.unnest()
    return clocks.select(pl.when(number("hour") <= 24).then(in_utc)).to_series()
