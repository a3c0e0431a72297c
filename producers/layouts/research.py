"""The published layouts of MovieLens, HetRec, PINTS and CiteULike."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

import polars as pl

from producers.layouts.columns import simplified
from producers.reading import delimited, text
from producers.reading.delimited import Dialect
from producers.reading.files import File
from producers.reading.table import Reading, Table, flag, quoted
from tagreuse_state.errors import TagreuseError
from tagreuse_state.limits import MAX_FIELD_LENGTH

Folder = Mapping[str, File]
"""The files beside one another, by their names in lower case."""

MOVIELENS_ROW = r"^(?<user>[^:]*)::(?<resource>[^:]*)::(?<tag>.*)::(?<time>.*)$"
MOVIELENS_TITLE = r"^(?<resource>[^:]*)::(?<title>.*?)(?:::[^:]*)?$"
HETREC = {
    "user_taggedartists-timestamps.dat": ("Last.fm", "artists.dat"),
    "user_taggedbookmarks-timestamps.dat": ("Delicious", "bookmarks.dat"),
    "user_taggedmovies-timestamps.dat": ("MovieLens", "movies.dat"),
}
DATE = r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}(?:[T ].*)?"
HEADERLESS = {
    "PINTS (Flickr, Delicious)": {"time": DATE, "user": r"\d+", "resource": r"\d+", "tag": ".*"},
    "CiteULike": {"resource": r"\d+", "user": "[0-9a-f]{32}", "time": DATE, "tag": ".*"},
}
"""Each dump's columns in order, with what its cells look like."""
USUAL_SEPARATORS = {"PINTS (Flickr, Delicious)": "\t", "CiteULike": "|"}


def _lookup(batches: Iterator[pl.DataFrame], file: File, reading: Reading) -> pl.DataFrame | None:
    """A side file's keys and values."""
    parts = [reading.sound(batch, file.label).drop("line") for batch in batches]
    if not parts:
        return None
    rows = pl.concat(parts).with_columns(pl.all().str.strip_chars().str.head(MAX_FIELD_LENGTH))
    return rows.fill_null("").unique(rows.columns[0], keep="last")


def _under_header(
    file: File, reading: Reading, names: Mapping[str, list[str]], *, allow_more: bool = False
) -> Iterator[pl.DataFrame]:
    """The columns that have one of the given names."""
    for place, line in enumerate(text.head_lines(text.head(file, reading))):
        for separator in "\t,;|":
            header = [simplified(cell) for cell in delimited.split_line(line, separator)]
            found = {role: [header.index(n) for n in names[role] if n in header] for role in names}
            if all(found.values()):
                places = {role: places[0] for role, places in found.items()}
                quotes = separator != "\t" or '"' in line
                dialect = Dialect(
                    separator, len(header), places, place + 1, quotes, allow_more=allow_more
                )
                return delimited.rows(text.blocks(file, reading), dialect)
    wanted = ", ".join(choices[0] for choices in names.values())
    raise TagreuseError(f"{file.label} is empty, or has no header with the columns {wanted}.")


def _titles(file: File | None, reading: Reading) -> pl.DataFrame | None:
    if file is None:
        return None
    if re.match(r"\s*\d+::", text.head(file, reading)):
        rows = delimited.matches(
            text.blocks(file, reading), MOVIELENS_TITLE, "movie::title::genres"
        )
    else:
        rows = _under_header(
            file,
            reading,
            {"resource": ["id", "movieid"], "title": ["title", "name"]},
            allow_more=True,
        )
    return _lookup(rows, file, reading)


def is_movielens_10m(head: str) -> bool:
    return any(
        re.match(r"\s*[^:\s,;]+::[^:\s,;]+::.*::\d+\s*$", line) for line in text.head_lines(head)
    )


def movielens_10m(file: File, folder: Folder, reading: Reading) -> Table:
    rows = delimited.matches(text.blocks(file, reading), MOVIELENS_ROW, "user::movie::tag::seconds")
    titles = _titles(folder.get("movies.dat"), reading)
    return Table(file.label, "MovieLens 10M", rows, time_unit="by size", titles=titles)


def movielens_csv(table: Table, folder: Folder, reading: Reading) -> Table:
    """An ordinary table, with its titles in a file beside it."""
    return replace(table, layout="MovieLens", titles=_titles(folder.get("movies.csv"), reading))


def hetrec(file: File, folder: Folder, reading: Reading) -> Table:
    service, titles = HETREC[file.name]
    if "tags.dat" not in folder:
        raise TagreuseError(f"{file.label} has only the tags' ids. Put tags.dat beside it.")
    listed = _under_header(
        folder["tags.dat"], reading, {"id": ["tagid", "id"], "name": ["tagvalue", "value"]}
    )
    names = _lookup(listed, folder["tags.dat"], reading)
    if names is None:
        raise TagreuseError(f"{folder['tags.dat'].label} lists no tags.")
    tag_id = pl.col("tag").str.strip_chars()
    name = tag_id.replace_strict(names["id"], names["name"], default=None)
    unknown = pl.format("the tag id {} is not in tags.dat", quoted(tag_id))
    header = {
        "user": ["userid"],
        "resource": ["artistid", "bookmarkid", "movieid"],
        "tag": ["tagid"],
        "time": ["timestamp"],
    }
    rows = (
        flag(batch, name.is_null(), unknown).with_columns(name)
        for batch in _under_header(file, reading, header)
    )
    layout = f"HetRec 2011 {service}"
    return Table(
        file.label, layout, rows, time_unit="ms", titles=_titles(folder.get(titles), reading)
    )


def headerless(file: File, head: str, reading: Reading) -> Table | None:
    """A PINTS or CiteULike dump. With another separator, its ids must look the part too."""
    for line in text.head_lines(head):
        for layout, shapes in HEADERLESS.items():
            for separator in "\t|,;":
                usual = separator == USUAL_SEPARATORS[layout]
                cells = delimited.split_line(line, separator)
                patterns = [
                    DATE if shape == DATE else ".*" if usual else shape for shape in shapes.values()
                ]
                if (
                    len(cells) >= 4
                    and not any(cells[4:])
                    and all(map(re.fullmatch, patterns, cells))
                ):
                    places = {role: place for place, role in enumerate(shapes)}
                    dialect = Dialect(
                        separator, 4, places, quotes=not usual or line.startswith('"')
                    )
                    rows = delimited.rows(text.blocks(file, reading), dialect)
                    return Table(file.label, layout, rows, has_machine_tags=True)
    return None
