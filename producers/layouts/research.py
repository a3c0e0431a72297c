"""The published layouts of MovieLens, HetRec, PINTS and CiteULike."""

import re
from collections.abc import Iterator, Mapping
from itertools import product

import polars as pl

from producers.layouts.columns import USUAL_NAMES
from producers.reading import delimited, text
from producers.reading.delimited import Dialect, groups
from producers.reading.files import File
from producers.reading.table import Layout, Reading, SourceTable, flag, quoted, simplified
from tagreuse_state.errors import TagreuseError
from tagreuse_state.limits import MAX_FIELD_LENGTH

Folder = Mapping[str, File]
"""The files beside one another, by their names in lower case."""

MOVIELENS_ROW = groups(r"^(?<user>[^:]*)::(?<resource>[^:]*)::(?<tag>.*)::(?<time>.*)$")
MOVIELENS_SIGN = re.compile(r"\s*[^:\s,;]+::[^:\s,;]+::.*::\d+\s*$")
MOVIELENS_TITLE = groups(r"^(?<resource>[^:]*)::(?<title>.*?)(?:::[^:]*)?$")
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
MACHINE_TAG = r"(?i)^no-tag$|-import|-export|sys:|system:|imported"
"""What the paper's authors removed from Flickr, Delicious, CiteULike and BibSonomy."""
USUAL_SEPARATORS = {"PINTS (Flickr, Delicious)": "\t", "CiteULike": "|"}


def _lookup(batches: Iterator[pl.DataFrame], file: File, reading: Reading) -> pl.DataFrame | None:
    """A side file's keys and values."""
    parts = [reading.sound(batch, file.label).drop("line") for batch in batches]
    if not parts:
        return None
    rows = pl.concat(parts).with_columns(pl.all().str.strip_chars().str.head(MAX_FIELD_LENGTH))
    return rows.fill_null("").unique(rows.columns[0], keep="last")


def _under_header(
    file: File, reading: Reading, names: Mapping[str, list[str]], *, more: bool = False
) -> Iterator[pl.DataFrame]:
    """The columns that have one of the given names. With `more`, rows may have extra cells."""
    missing = list(names)
    for skip, line in enumerate(text.head_lines(text.head(file, reading)), 1):
        for separator in "\t,;|":
            header = [simplified(cell) for cell in delimited.split_line(line, separator)]
            found = {role: [header.index(n) for n in names[role] if n in header] for role in names}
            missing = min(missing, [role for role in names if not found[role]], key=len)
            if not missing:
                places = {role: places[0] for role, places in found.items()}
                quotes = separator != "\t" or '"' in line
                dialect = Dialect(separator, len(header), places, skip, quotes, allow_more=more)
                return delimited.rows(text.blocks(file, reading), dialect)
    wanted = " or ".join(f"{role} column, such as {names[role][0]}" for role in missing)
    raise TagreuseError(f"{file.label} has no header that names its {wanted}.")


def titles_in(file: File | None, reading: Reading) -> pl.DataFrame | None:
    if file is None:
        return None
    if re.match(r"\s*\d+::", text.head(file, reading)):
        blocks = text.blocks(file, reading)
        rows = delimited.matches(blocks, MOVIELENS_TITLE, "movie::title::genres")
    else:
        names = {"resource": ["id", "movieid"], "title": ["title", "name"]}
        rows = _under_header(file, reading, names, more=True)
    return _lookup(rows, file, reading)


def movielens_10m(file: File, folder: Folder, reading: Reading) -> SourceTable:
    rows = delimited.matches(text.blocks(file, reading), MOVIELENS_ROW, "user::movie::tag::seconds")
    layout = Layout("MovieLens 10M", time_unit="by size")
    titles = titles_in(folder.get("movies.dat"), reading)
    return SourceTable(file.label, layout, rows, titles=titles)


def hetrec(file: File, folder: Folder, reading: Reading) -> SourceTable:
    service, titles = HETREC[file.name]
    if "tags.dat" not in folder:
        raise TagreuseError(f"{file.label} has only the tags' ids. Put tags.dat beside it.")
    header = {"id": ["tagid", "id"], "name": ["tagvalue", "value"]}
    names = _lookup(_under_header(folder["tags.dat"], reading, header), folder["tags.dat"], reading)
    if names is None:
        raise TagreuseError(f"{folder['tags.dat'].label} lists no tags.")
    tag_id = pl.col("tag").str.strip_chars()
    name = tag_id.replace_strict(names["id"], names["name"], default=None)
    unknown = pl.format("the tag id {} is not in tags.dat", quoted(tag_id))
    header = {role: USUAL_NAMES[role] for role in ("user", "resource", "time")} | {"tag": ["tagid"]}
    batches = _under_header(file, reading, header)
    rows = (flag(batch, name.is_null(), unknown).with_columns(name) for batch in batches)
    layout = Layout(f"HetRec 2011 {service}", time_unit="ms")
    return SourceTable(file.label, layout, rows, titles=titles_in(folder.get(titles), reading))


def headerless(file: File, head_lines: list[str], reading: Reading) -> SourceTable | None:
    """A PINTS or CiteULike dump. With another separator, its ids must look the part too."""
    for line, (layout, shapes), separator in product(head_lines, HEADERLESS.items(), "\t|,;"):
        usual = separator == USUAL_SEPARATORS[layout]
        cells = delimited.split_line(line, separator)
        patterns = [".*" if usual and shape != DATE else shape for shape in shapes.values()]
        if (
            len(cells) >= 4
            and not any(cells[4:])
            and all(map(re.fullmatch, patterns, cells, strict=False))
        ):
            places = {role: place for place, role in enumerate(shapes)}
            dialect = Dialect(separator, 4, places, quotes=not usual or line.startswith('"'))
            rows = delimited.rows(text.blocks(file, reading), dialect)
            return SourceTable(file.label, Layout(layout, markers=MACHINE_TAG), rows)
    return None
