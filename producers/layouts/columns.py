"""Tells from a table's header which column holds what."""

import re
from collections.abc import Sequence

import polars as pl

from producers.options import LoadOptions
from producers.reading.table import Reading
from tagreuse_state.errors import TagreuseError


def _with_ids(names: str) -> list[str]:
    return [name + suffix for name in names.split() for suffix in ("id", "", "name")]


# The likelier name comes first. Letter case, spaces and punctuation don't count.
USUAL_NAMES = {
    "user": [*_with_ids("user owneruser owner author account member customer tagger creator"),
             "uid", "screenname", "handle", "login"],
    "resource": [*_with_ids("resource item"), "url", "href", "link", "uri",
                 *_with_ids("movie artist bookmark document doc article paper photo image book"),
                 *_with_ids("product track song video question object page"),
                 "postid", "tweetid", "contentid"],
    "tags": ["spellings", "tags", "tag", "tagname", "tagnames", "tagvalue", "tagtext", "taglist",
             "keywords", "keyword", "labels", "label", "hashtags", "hashtag", "tagid", "tagids"],
    "time": ["timestamp", "datetime", "time", "date", "createdat", "created", "creationdate",
             "createdutc", "createdon", "createdtime", "datecreated", "taggedat", "adddate",
             "dateadded", "timeadded", "addedat", "added", "postedat", "posted", "publishedat",
             "published", "timestampms", "timems", "unixtime", "epoch", "ts", "when"],
    "title": ["title", "headline", "subject"],
    "text": ["text", "fulltext", "tweet", "message", "caption", "content", "body"],
    "private": ["private", "isprivate"],
    "held_out": ["heldout"],
    "simulated": ["simulated"],
    "last_row_time": ["lastrowtime"],
}  # fmt: skip
ONE_TAG = {"tag", "tagname", "tagvalue", "tagtext", "keyword", "label", "hashtag", "tagid"}


def simplified(name: str) -> str:
    return re.sub(r"\s\(.*\)$|[\W_]", "", name.strip().casefold())


def chosen_names(options: LoadOptions) -> dict[str, str]:
    names = {
        "user": options.user_column,
        "resource": options.resource_column,
        "tags": options.tag_column,
        "time": options.time_column,
        "title": options.title_column,
        "text": options.hashtags_from,
    }
    return {role: str(name) for role, name in names.items() if name is not None}


def recognise(header: Sequence[str], options: LoadOptions) -> dict[str, int]:
    """The place of each column that the options name, or that has a usual name."""
    keys = [simplified(name) for name in header]
    places: dict[str, int] = {}
    chosen = chosen_names(options)
    for role, name in chosen.items():
        if name in header:
            places[role] = header.index(name)
        elif simplified(name) and simplified(name) in keys:
            places[role] = keys.index(simplified(name))
        elif name.isdecimal() and 1 <= int(name) <= len(header):
            places[role] = int(name) - 1
    for role, names in USUAL_NAMES.items():
        free = (keys.index(name) for name in names if name in keys)
        place = next((place for place in free if place not in places.values()), None)
        if role not in chosen and place is not None:
            places[role] = place
    if "tags" in places and "text" in places:
        del places["tags" if "text" in chosen else "text"]
    return places


def roles(header: Sequence[str], label: str, reading: Reading) -> dict[str, int]:
    """As `recognise`, under the names that `Table` wants, or an error that says what is missing."""
    places = recognise(header, reading.options)
    listed = ", ".join(name[:40] for name in header[:30] if name)
    for role, name in chosen_names(reading.options).items():
        if role not in places:
            raise TagreuseError(f"{label} has no column '{name}'. Its columns are: {listed}.")
    if "tags" not in places and "text" not in places:
        raise TagreuseError(
            f"{label} has no tags column. Its columns are: {listed}. "
            "Name it with --tag-column, or a text column with --hashtags-from."
        )
    for role in ("user", "time"):
        if role not in places:
            raise TagreuseError(
                f"{label} has no {role} column. Its columns are: {listed}. "
                f"Name it with --{role}-column."
            )
    for role, place in places.items():
        if (
            header[place]
            and header.count(header[place]) > 1
            and role not in chosen_names(reading.options)
        ):
            raise TagreuseError(f"{label} has two columns named '{header[place]}'. Rename one.")
    keys = [simplified(name) for name in header]
    if keys[places["time"]] in ("time", "date") and {"date", "time"} <= set(keys):
        places |= {"date": keys.index("date"), "time": keys.index("time")}
    _describe(header, places, reading)
    if "tags" in places and keys[places["tags"]] in ONE_TAG:
        places["tag"] = places.pop("tags")
    return places


def _describe(header: Sequence[str], places: dict[str, int], reading: Reading) -> None:
    names = {role: header[place] or f"column {place + 1}" for role, place in places.items()}
    renamed = [
        f"{'hashtags' if role == 'text' else role} from {name}"
        for role, name in names.items()
        if role == "text" or simplified(name).rstrip("s") != simplified(role).rstrip("s")
    ]
    if renamed:
        reading.note(", ".join(renamed))
    if "resource" not in places:
        reading.note("each row is its own resource (else pass --resource-column)")


def with_one_time(batch: pl.DataFrame) -> pl.DataFrame:
    """Join a column of dates and a column of clock times."""
    if "date" not in batch or any(batch.schema[name].is_nested() for name in ("date", "time")):
        return batch.drop("date", strict=False)
    time = pl.col("time").cast(pl.String).str.replace(r"^1899-12-3\d ", "")  # a workbook's day 0
    date = pl.col("date").cast(pl.String).str.replace(r" 00:00:00(\.0+)?$", "")
    is_clock = time.str.contains(r"^\s*\d\d?:")
    joined = pl.when(is_clock).then(date + " " + time).otherwise(pl.coalesce(time, date))
    return batch.with_columns(time=joined).drop("date")
