"""The apps' exports that load with no option. The first that fits a file is taken."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from producers.reading.table import Layout
from producers.reading.tag_lists import STACK_EXCHANGE


@dataclass(frozen=True)
class Export(Layout):
    signs: str = ""
    """Columns that it has, without capitals or punctuation."""
    head: str = ""
    """A pattern that its text starts with."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """Where the usual names would mislead. `spare` stands in for an empty resource."""
    left_out: Mapping[str, pl.Expr] = field(default_factory=dict)
    derived: Sequence[pl.Expr] = ()
    archive: tuple[str, str] | None = None
    """Patterns for a file that marks its archive, and for the files there that have the tags."""


DOTTED = r"(?:^|\s)\."
PINBOARD = Export("Pinboard bookmarks", "space", hidden=DOTTED, columns={"title": "description"})
NETSCAPE = Export(
    "Netscape bookmarks", ",", r"^linkding:bookmarks\.archived$|^system:unfiled$", head=r"\s*<"
)
QUESTIONS = Export(
    "Stack Exchange posts", STACK_EXCHANGE, signs="posttypeid owneruserid", head=r"\s*<",
    columns={"user": "OwnerUserId", "resource": "Id", "time": "CreationDate", "tags": "Tags",
             "title": "Title", "kind": "PostTypeId"},
    left_out={"answer(s) and wiki page(s)": pl.col("kind").str.strip_chars().ne_missing("1"),
              "question(s) without an owner": pl.col("user").fill_null("") == ""},
)  # fmt: skip
ISSUES = Export(
    "GitHub issues", columns={"resource": "html_url", "spare": "url"},
    left_out={"issue(s) without an author": pl.col("user").cast(pl.String).fill_null("") == ""},
)  # fmt: skip
# Mastodon lists mentions and emoji among the tags, and shows others only what is to the public.
HASHTAGS = pl.col("tags").cast(pl.List(pl.String)).list.eval(pl.element().str.extract("^#(.*)"))
TO_ALL = pl.col("visibility").cast(pl.String).str.contains(r"(?:^|[#:'])Public\b")

EXPORTS = [
    QUESTIONS,
    Export("JSON Lines", time_unit="by size", verbatim=True, signs="user resource tags time",
           head=r'\s*\{(?:[^\[\n"]|"(?:[^"\\]|\\.)*")*?"tags": *\['),  # as tagreuse exports them
    Export("Pocket bookmarks", ",", signs="href timeadded", columns={"time": "time_added"}),
    Export("Pocket bookmarks", "|", signs="url timeadded status",
           archive=(r"part_0+\.csv", r"part_\d+\.csv")),
    Export("Raindrop bookmarks", ",", signs="url excerpt created cover"),
    Export("linkding bookmarks", signs="url tagnames dateadded"),
    Export("Shaarli bookmarks", hidden=DOTTED, signs="url shorturl private"),
    replace(NETSCAPE, hidden=DOTTED, signs="href adddate",
            head=r"(?is)(?:(?!<d[lt]).)*?(?:pinboard|shaarli)"),
    replace(NETSCAPE, signs="href adddate"),
    replace(PINBOARD, name="Delicious bookmarks", markers="^system:", hidden="^for:", signs="href",
            head=r"(?s).{,500}<posts\b[^>]*\s(?:update|total)="),
    replace(PINBOARD, signs="href extended"),
    replace(PINBOARD, signs="href description", head=r'\s*(?:<|\[\s*\{(?![^{}]*"user))'),
    Export("Goodreads books", ",", "^(?:to-read|currently-reading|read)$",
           signs="bookid bookshelves", columns={"tags": "Bookshelves"}),
    Export("Zotero items", ";", signs="manualtags dateadded",
           columns={"tags": "Manual Tags", "spare": "Key"}),
    Export("Letterboxd entries", ",", signs="letterboxduri",
           columns={"resource": "Letterboxd URI", "title": "Name", "spare": "Name"},
           archive=(r"watched\.csv", r"(?:diary|reviews)\.csv")),
    Export("a Mastodon outbox", personal=True, signs="type actor object published",
           columns={"user": "actor", "resource": "object.id", "tags": "object.tag",
                    "visibility": "object.to", "kind": "type"},
           left_out={"boost(s)": pl.col("kind").cast(pl.String) == "Announce"},
           derived=[HASHTAGS.list.drop_nulls(),
                    TO_ALL.replace_strict({True: "public", False: "private"}, default=None)],
           archive=(r"actor\.json", r"outbox\.json")),
    Export("a Twitter archive", head=r"window\.YTD\.", columns={"resource": "id"},
           left_out={"retweet(s)": pl.col("hashtags").str.starts_with("RT @")},
           archive=(r"(?:data/tweets?|account)\.js", r"(?:data/)?tweets?(?:-part\d+)?\.js")),
    Export("tweets", signs="idstr user", columns={"protected": "user.protected"}),
    replace(ISSUES, signs="labels htmlurl user"),
    replace(ISSUES, signs="labels number author", columns={"spare": "number"}),
]  # fmt: skip
