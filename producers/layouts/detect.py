"""Tells which files make up a source, and which layout each has."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from producers.layouts import bibsonomy, frames, markup, records, research, separated, tagrec
from producers.layouts.exports import ALL_PRIVATE, EXPORTS, TWEETS
from producers.layouts.research import Folder
from producers.named import NAMED
from producers.reading import text
from producers.reading.files import COMPRESSIONS, ZIP_SIGNATURE, File, contents, plain
from producers.reading.table import Layout, Reading, SourceTable, simplified
from tagreuse_state.errors import TagreuseError

OLD_EXCEL_SIGNATURE = b"\xd0\xcf\x11\xe0"
MAIN_FILES = [*research.HETREC, "tas", "tags.dat", "tags.csv", "posts.xml"]
"""Where a published dataset keeps its tags, among its other files."""
PROTECTION = "protected-history.js"
SIDE_FILES = ["tags.dat", "artists.dat", "bookmarks.dat", "movies.dat", "movies.csv", "bookmark",
              "bibtex", *research.HETREC, PROTECTION]  # fmt: skip
DATA_FILE = re.compile(
    r"(?!(readme|licen[cs]e|copying|notice|changelog|_success)\b)"
    r"([^.]*|.*\.([ct]sv|txt|dat|jsonl?|ndjson|parquet|xlsx?|ods|html?|xml)|tweets?\.js)"
)
JSON_START = r'\s*(\[\s*[{\]]|\{\s*"|window\.YTD\.)'
SPLIT = re.compile(r"(?i)(?P<stem>.*_|)(?P<part>train|test)(?P<suffix>(?:\.\w+)*)")


@dataclass(frozen=True)
class Source:
    files: list[File]
    folder: Folder
    """What lies beside them."""
    is_split: bool = False
    protections: Sequence[File] = ()
    """Where Twitter's archives among them say whether an account is protected."""


def find(path: Path, opened: ExitStack, reading: Reading) -> Source:
    """The files to read for a path that the user gave."""
    if not reading.options.ignore_split and (pair := _given_split(path)):
        return Source([File.at(part) for part in pair], {}, is_split=True)
    if not path.exists():
        raise TagreuseError(
            f"There is no file or folder {path}. DATA is a path, sim:PRESET, or one of the names "
            f"{', '.join(NAMED)}."
        )
    files = contents(path, opened)
    if files is not None:
        return _choose(files, path, reading)
    names = [name + suffix for name in SIDE_FILES for suffix in ("", *COMPRESSIONS)]
    beside = [File.at(path.parent / name) for name in names if (path.parent / name).is_file()]
    file, folder = File.at(path), {file.name: file for file in beside}
    if file.name == "tags.dat":  # in HetRec, that is only the list of their names
        file = next((folder[name] for name in research.HETREC if name in folder), file)
    return Source([file], folder, protections=[it for it in beside if it.name == PROTECTION])


def split_paths(path: Path) -> tuple[Path, Path]:
    """x.csv.gz gives x_train.csv.gz and x_test.csv.gz."""
    stem = plain(path).stem
    suffix = path.name.removeprefix(stem)
    return path.with_name(f"{stem}_train{suffix}"), path.with_name(f"{stem}_test{suffix}")


def _given_split(path: Path) -> tuple[Path, Path] | None:
    """The pair that is meant by x_train.csv, by x.csv if there is no such file, or by x.txt.

    TagRec keeps x.txt beside its two parts.
    """
    if not path.name or path.is_dir():
        return None
    named = SPLIT.fullmatch(path.name)
    if named and named["stem"] and named["part"] == "train":
        pairs = [split_paths(path.with_name(named["stem"][:-1] + named["suffix"] or "_"))]
    elif not path.exists():
        pairs = [split_paths(path), split_paths(path.with_name(path.name + ".txt"))]
    else:
        pairs = [split_paths(path)] if path.suffix == ".txt" else []
    return next((pair for pair in pairs if all(part.is_file() for part in pair)), None)


def _choose(files: list[File], path: Path, reading: Reading) -> Source:
    """A folder is a published dataset, a split, or files that are read one after another."""
    while len({f.path.parts[0] for f in files}) == 1 and all(f.path.parent.name for f in files):
        files = [replace(file, path=PurePosixPath(*file.path.parts[1:])) for file in files]
    mains = [file for name in MAIN_FILES for file in files if file.name == name]
    if len(homes := sorted({str(file.path.parent) for file in mains})) > 1:
        raise TagreuseError(f"{path} holds several datasets: {', '.join(homes[:8])}. Name one.")
    if mains:
        beside = {f.name: f for f in files if f.path.parent == mains[0].path.parent}
        if mains[0].name == "tags.csv" and "movies.csv" not in beside:  # so it may be anyone's
            reading.skip("other file(s)", len(files) - 1)
        return Source(mains[:1], beside)
    data = _without_extras(files, re.sub(r"(?i)\.(zip|tar.*|tgz)$", "", path.resolve().name))
    if len(files) > 1:
        data = [f for f in data if f.owner or DATA_FILE.fullmatch(f.name)]
    if not data:
        raise TagreuseError(f"{path} holds no tag log." if files else f"{path} is empty.")
    parts = {
        name: [f for f in data if (m := SPLIT.fullmatch(f.name)) and m["part"] == name]
        for name in ("train", "test")
    }
    is_split = all(parts.values())
    if is_split:
        data = parts["train"] + parts["test"]
        if len(data) > 2:
            raise TagreuseError(f"{path} holds several splits. Name the _train file of one.")
    reading.skip("other file(s)", len(files) - len(data))
    protections = [file for file in files if file.name == PROTECTION]
    return Source(data, {}, is_split and not reading.options.ignore_split, protections)


def _without_extras(files: list[File], name: str) -> list[File]:
    """An app's archive is one user's, named after it, and only a few of its files have tags."""
    for sign, wanted in (export.archive for export in EXPORTS if export.archive):
        signs = (re.fullmatch(f"(|.*?/){sign}", str(file.path)) for file in files)
        for home in [found[1] for found in signs if found]:
            inside = re.compile(re.escape(home) + wanted).fullmatch
            if own := [replace(f, owner=home[:-1] or name) for f in files if inside(str(f.path))]:
                others = [f for f in files if not str(f.path).startswith(home)]
                files = sorted(own + others, key=lambda file: file.path)
    return files


def tables_of(source: Source, reading: Reading) -> Iterator[SourceTable]:
    for place, file in enumerate(source.files):
        table, owner = _table(file, source.folder, reading), str(plain(file.path).with_suffix(""))
        if source.is_split:
            table, owner = replace(table, held_out=place == 1), re.sub("_?(train|test)$", "", owner)
        if table.layout.name == TWEETS.name and _may_be_protected(file, source, reading):
            reading.note("private, as nothing shows that the account is unprotected")
            table = replace(table, batches=(it.with_columns(ALL_PRIVATE) for it in table.batches))
        owner = file.owner or owner or "user"
        yield replace(table, owner=owner.encode(errors="replace").decode())


def _may_be_protected(tweets: File, source: Source, reading: Reading) -> bool:
    """An archive lists only the last six months' changes, so having none proves nothing."""
    histories = (it for it in source.protections if it.path.parent == tweets.path.parent)
    entries = [entry for it in histories for entry in records.entries_of(it, reading)]
    changes = [(str(it.get("protectedAt")), it.get("action") != "Unprotect") for it in entries]
    return max(changes, default=("", True))[1]


def _table(file: File, folder: Folder, reading: Reading) -> SourceTable:
    start = file.start()
    if start.startswith(b"PAR1"):
        return frames.parquet(file, reading)
    if start.startswith((ZIP_SIGNATURE, OLD_EXCEL_SIGNATURE)):
        from producers.layouts import workbook

        return workbook.read(file, reading)
    head = text.head(file, reading)
    if not head:
        raise TagreuseError(f"{file.label} is empty.")
    if file.name in research.HETREC:
        return research.hetrec(file, folder, reading)
    if file.name == "tas":
        return bibsonomy.read(file, folder, reading)
    if head.lstrip().startswith("<"):
        return markup.read(file, head, reading)
    if file.name.endswith((".json", ".jsonl", ".ndjson")) or re.match(JSON_START, head):
        return records.read(file, head, reading)
    if any(map(research.MOVIELENS_SIGN.match, lines := text.head_lines(head))):
        return research.movielens_10m(file, folder, reading)
    header = separated.likeliest_header(lines, reading.options)
    for headerless in (tagrec.read, research.headerless):
        if header.known < 2 and (table := headerless(file, lines, reading)):
            return table
    table = separated.read(file, header, reading)
    if "movies.csv" in folder and "movieid" in map(simplified, header.rows[header.place]):
        titles = research.titles_in(folder["movies.csv"], reading)
        return replace(table, layout=Layout("MovieLens"), titles=titles)
    return table
