"""Apps' exports, on made-up rows in their layouts."""

import json
import shutil

import pandas as pd
import polars as pl
import pytest

from tests.readers.helpers import T, posts, read, refusal

WHEN, DAY, MIDNIGHT = "2023-11-14T22:13:20Z", "2023/11/14", 1_699_920_000
URL = "https://a.example/?x=1&reg_id=2&copy=3"
ESCAPED = URL.replace("&", "&amp;")
EVERYONE = "https://www.w3.org/ns/activitystreams#Public"


def netscape(*tags, title="Bookmarks", url=URL):
    links = "".join(
        f'<DT><A HREF="{url}{"#" * at}" ADD_DATE="{T}" PRIVATE="0" TAGS="{it}">Tea</A>\n'
        for at, it in enumerate(tags)
    )
    return f"<!DOCTYPE NETSCAPE-Bookmark-file-1>\n<H1>{title}</H1>\n<DL><p>\n{links}</DL><p>\n"


def xml(tags, root="", more=""):
    post = f'<post href="{ESCAPED}" time="{WHEN}" description="Tea" tag="{tags}" {more}/>'
    return f'<?xml version="1.0"?>\n<posts user="x" {root}>\n{post}\n</posts>'


def pinboard(tags):
    post = {"href": URL, "description": "Tea", "time": WHEN, "shared": "yes", "tags": tags}
    return json.dumps([post])


def toot(number, tags, to=(EVERYONE,)):
    note = {"id": f"s{number}", "to": to, "tag": [{"name": name} for name in tags]}
    return {"type": "Create", "actor": "ann", "published": WHEN, "object": note}


def outbox(*items):
    return json.dumps({"@context": [{"a": "b"}], "orderedItems": items})


def tweets(*texts, first=1):
    created = "Tue Nov 14 22:13:20 +0000 2023"
    entries = [
        {"tweet": {"id": str(number), "created_at": created, "full_text": text}}
        for number, text in enumerate(texts, first)
    ]
    return "window.YTD.tweets.part0 = " + json.dumps(entries, indent=1)


POCKET = f"title,url,time_added,tags,status\nTea,{URL},{T},slow food|a;b,unread\n"
DIARY = f'Date,Name,Letterboxd URI,Tags,Watched Date\n{DAY},Tea,u1,"slow food, a",2001-01-01\n'
BOOST = toot(2, []) | {"type": "Announce", "object": "theirs"}
LABELS = [{"id": 5, "name": "good first"}, {"id": 6, "name": "a"}, {"id": 7, "name": ""}]
EXPORTS = {
    "Pocket.csv": (POCKET, (URL, T, ["slow food", "a;b"], "Tea")),
    "Pocket.html": (
        f'<html><ul><li><a href="{ESCAPED}" time_added="{T}" tags="slow food,a">Tea</a></ul>',
        (URL, T, ["slow food", "a"], "Tea"),
    ),
    "Raindrop.csv": (
        f"id,title,note,excerpt,url,folder,tags,created,cover\n1,Tea,,,{URL},F,slow food,{WHEN},\n",
        (URL, T, ["slow food"], "Tea"),
    ),
    "linkding.json": (
        json.dumps({"count": 1, "results": [
            {"id": 1, "url": URL, "title": "Tea", "tag_names": [".net"], "date_added": WHEN}]}),
        (URL, T, [".net"], "Tea"),
    ),
    "Netscape.html": (netscape("a,linkding:bookmarks.archived"), (URL, T, ["a"], "Tea")),
    "Pinboard.xml": (xml("a b"), (URL, T, ["a", "b"], "Tea")),
    "Delicious.xml": (xml(".net system:unfiled", 'total="1"'), (URL, T, [".net"], "Tea")),
    "Goodreads.csv": (
        f'Book Id ,Title ,Author ,Date Added ,Bookshelves\n7 ,Tea ,A B ,{DAY} ,"to-read, a" \n',
        ("7", MIDNIGHT, ["a"], "Tea"),
    ),
    "Zotero.csv": (
        "Key,Author,Title,Url,Date,Date Added,Manual Tags,Automatic Tags\n"
        f'K1,"B, A.",Tea,{URL},2012,{WHEN},"rats, old; a",b\n',
        (URL, T, ["rats, old", "a"], "Tea"),
    ),
    "Zotero.tsv": (
        f"Key\tTitle\tUrl\tDate Added\tManual Tags\nK1\tTea\t\t{WHEN}\tslow food\n",
        ("K1", T, ["slow food"], "Tea"),
    ),
    "Letterboxd.csv": (DIARY, ("u1", MIDNIGHT, ["slow food", "a"], "Tea")),
    "Mastodon.json": (
        outbox(toot(1, ["#Café", "@bo", ":tea:"]), BOOST),
        ("s1", T, ["café"], None),
    ),
    "Twitter.js": (tweets("tea &amp; #cake", "RT @bo: #theirs"), ("1", T, ["cake"], None)),
    "GitHub.json": (
        json.dumps([
            {"url": "api", "html_url": URL, "title": "Tea", "labels": LABELS, "created_at": WHEN,
             "user": user} for user in ({"id": 1, "login": "ann"}, None)]),
        (URL, T, ["good first", "a"], "Tea"),
    ),
    "GitHub.txt": (
        json.dumps([{"number": 7, "title": "Tea", "labels": LABELS, "createdAt": WHEN,
                     "author": {"id": "U", "login": "ann", "name": ""}}]),
        ("7", T, ["good first", "a"], "Tea"),
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_loads_with_no_option(put, name):
    (content, post), (app, suffix) = EXPORTS[name], name.split(".")
    dataset = read(put(f"ann.{suffix}", content))
    assert dataset.posts.select("user", "resource", "time", "tags", "title").rows() == [
        ("ann", *post)
    ]
    assert app in dataset.layout
    assert dataset.personal == (app != "GitHub")
    assert any(dataset.posts.get_column("private", default=[])) == (app == "Twitter")


@pytest.mark.parametrize("url", [URL, ESCAPED, URL.replace("&", "&#38;")])
def test_a_url_comes_out_the_same_whether_or_not_the_app_escapes_it(put, url):
    assert posts(put("ann.html", netscape("a", url=url)))[0][1] == URL


def test_markup_in_a_title_or_note_swallows_nothing(put):
    page = netscape("a", "b").replace("Tea</A>", "On<textarea> &amp; co</A>\n<DD><script><ul>", 1)
    assert read(put("x.html", page)).posts["title"].to_list() == ["On & co", "Tea"]


def test_spaces_divide_a_bookmarks_tags_only_on_request(put, notes):
    source = put("x.html", netscape("things to read", "new york city"))
    assert posts(source)[0][3] == ["things to read"]
    assert "--tag-separator space" in notes.text
    assert posts(source, tag_separator="space")[0][3] == ["things", "to", "read"]


ARCHIVES = {
    "Pocket": {"part_000000.csv": POCKET, "part_000001.csv": POCKET.replace("x=1", "x=2"),
               "annotations/part_000000.json": "[1]"},
    "Letterboxd": {"diary.csv": DIARY, "reviews.csv": DIARY.replace("u1", "u2"),
                   "watched.csv": "Date,Name\n", "deleted/diary.csv": DIARY.replace("u1", "u3")},
    "Mastodon": {"outbox.json": outbox(toot(1, ["#a"]), toot(2, ["#b"])), "actor.json": "{}"},
    "Twitter": {"data/tweets.js": tweets("#a"), "data/tweets-part1.js": tweets("#b", first=2),
                "data/deleted-tweets.js": tweets("#c", first=3), "Your archive.html": "<html>"},
}  # fmt: skip


@pytest.mark.parametrize("app", ARCHIVES)
def test_an_apps_whole_archive_is_one_users(put, tmp_path, app):
    for name, content in ARCHIVES[app].items():
        put(f"all/ann/{name}", content)
    put("all/bo.html", netscape("a"))
    packed = shutil.make_archive(tmp_path / "ann", "zip", tmp_path / "all/ann")
    for source in (packed, tmp_path / "all/ann"):
        assert [post[0] for post in posts(source)] == ["ann", "ann"]
    assert [post[0] for post in posts(tmp_path / "all")] == ["ann", "ann", "bo"]


def test_a_folder_is_not_taken_for_an_archive_by_one_name(put):
    put("x/watched.csv", POCKET)
    put("x/tweets.js", tweets("#a"))
    assert len(posts(put("x/bo.html", netscape("a")).parent)) == 3


@pytest.mark.parametrize(
    ("content", "private"),
    [
        (pinboard("tea .gift"), True),
        (pinboard("tea asp.net"), False),
        (xml("tea .gift"), True),
        (xml("tea for:bo", 'update="x"'), True),
        (xml("tea", 'total="1"', 'private="no" shared="no"'), True),
        (netscape("tea, .gift", title="Shaarli export of all bookmarks"), True),
        (netscape("tea,.gift", title="Pinboard Bookmarks"), True),
        (netscape("tea,.net", url="https://pinboard.example"), False),
        (json.dumps([{"url": URL, "shorturl": "s", "tags": [".a"], "private": False,
                      "created": WHEN}]), True),
        (xml("tea for:bo"), True),
        (pinboard("tea for:bo"), True),
        (netscape("tea,for:bo"), True),
        (tweets("#a").replace("YTD.tweets", "YTD.twitter_circle_tweet"), True),
        (outbox(toot(1, ["#a"])), False),
        (outbox(toot(1, ["#a"], None) | {"to": [EVERYONE]}), False),
        (outbox(toot(1, ["#a"], None) | {"to": ["https://m.example/followers"]}), True),
        (outbox(toot(1, ["#a"]) | {"to": ["https://m.example/followers"]}), True),
        (outbox(toot(1, ["#a"], ["https://m.example/users/ann/followers"])), True),
        (outbox(toot(1, ["#a"], ["https://m.example/users/Public"])), True),
        (outbox(toot(1, ["#a"], [])), True),
        (json.dumps([{"id_str": "1", "user": {"id": 1, "protected": True}, "text": "#a",
                      "created_at": WHEN}]), True),
    ],
)  # fmt: skip
def test_what_the_source_hides_is_private(put, content, private):
    assert read(put("ann", content)).posts["private"].to_list() == [private]


def test_a_hidden_tag_stays_with_its_user_and_is_noted(put, notes):
    assert posts(put("ann.json", pinboard("tea .gift")))[0][3] == ["tea", ".gift"]
    assert "a post with a hidden tag is private" in notes.text


def table(**columns):
    return pl.DataFrame({"tag": "a", "time": T, **columns})


@pytest.mark.parametrize(
    "columns",
    [
        {"shared": ["No", "yes", ""]},
        {"Is Public": [False, True, None]},
        {"visibility": ["followers", " Public", None]},
        {"status": ["private", "unread", None], "public": [None, 1, None]},
        {"is_private": [1, 0, None]},
        {"status": ["draft", "ok", None], "public": [1, 1, None]},
        {"status": ["hidden", "ok", None], "public": [1, 1, None]},
        {"post_status": ["private", "publish", None]},
        {"access": ["private", "public", None]},
        {"audience": ["friends", "everyone", None]},
        {"is_private": [True, False, None], "isPrivate": [False, False, None]},
        {"is_private": [False, False, None], "isPrivate": [True, False, None]},
        {"user.protected": [True, False, None]},
        {"private": ["no", "no", None], "hidden": ["yes", None, None]},
    ],
)
def test_any_column_of_privacy_counts_in_any_format(tmp_path, columns):
    frame = table(**columns)
    frame.write_csv(tmp_path / "x.csv")
    frame.write_ndjson(tmp_path / "x.jsonl")
    frame.write_parquet(tmp_path / "x.parquet")
    frame.write_excel(tmp_path / "x.xlsx")
    for source in (frame, *tmp_path.iterdir()):
        assert read(source).posts["private"].to_list() == [True, False, None], source


@pytest.mark.parametrize("value", ["team", 1, {"is_public": 0}, ["public"]])
def test_an_unknown_audience_stops_the_load(put, value):
    source = put("x.json", json.dumps([{"tag": "a", "time": T, "visibility": value}]))
    assert f"entry 1: visibility is '{value}', not an audience" in refusal(source)


def test_a_table_without_users_is_one_users(put):
    content = f"url,tag,time\nr,a,{T}\n"
    assert posts(put("ann.csv", content))[0][0] == "ann"
    assert posts(put("ann.csv", content), user="bo")[0][0] == "bo"
    assert posts(table(user=["cy"]), user="bo")[0][0] == "bo"
    put("x_test.csv", content)
    assert [post[0] for post in posts(put("x_train.csv", content))] == ["x", "x"]
    assert "not both" in refusal(table(), user="bo", user_column="tag")


def test_the_author_of_a_work_is_not_its_tagger(notes):
    assert posts(table(author=["A B"]))[0][0] == "A B"
    assert posts(table(author=["A B"], ISBN="1"))[0][0] == "frame"
    assert "as author is taken for the work's" in notes.text
    assert posts(table(author=["A B"], ISBN="1"), user_column="author")[0][0] == "A B"


@pytest.mark.parametrize(
    "accounts",
    [
        [{"name": "Sam", "id": 1}, {"name": "Sam", "id": 2}],
        [{"name": "Sam", "pk": 1}, {"name": "Sam", "pk": 2}],
        [{"name": "Sam", "_id": {"$oid": "1"}}, {"name": "Sam", "_id": {"$oid": "2"}}],
        [{"username": "sam", "acct": "1"}, {"username": "sam", "acct": "2"}],
    ],
)
def test_an_account_is_known_by_what_is_unique(put, accounts):
    frame = table(user=accounts)
    for source in (frame, put("x.json", frame.write_json())):
        assert [post[0] for post in posts(source)] == ["1", "2"]


HASHTAGS = {
    "☀️#sun #山・川 #il·lusió #ים־המלח #हिन्दी #1st ＃wide": [  # noqa: RUF001
        "sun", "山・川", "il·lusió", "ים־המלח", "हिन्दी", "1st", "wide"],
    "#️⃣no #12 a#no #no#no #no://x x.example/#no https://x.example/?a=#no #yes": ["yes"],
    "https://x.example/a、#犬": ["犬"],
    '<p>a<a href="/t#no">#<span>owl</span></a></p><p>#b</p>c<br>#caf&eacute;': ["owl", "b", "café"],
    "<style>a {color: #fff}</style> 1 <2 #b 3> 2": ["b"],
    "the <script> and <style> elements #js #css": ["js", "css"],
    "if a<b then #math c>d #x": ["math", "x"],
    "#r&amp;d &lt;#tea&gt; #ann&#39;s #caf&#233;": ["r", "tea", "ann", "café"],
}  # fmt: skip


@pytest.mark.parametrize("text", HASHTAGS)
def test_hashtags_are_found_in_any_script_and_in_html(text):
    assert posts(pl.DataFrame({"text": [text], "time": T}))[0][3] == HASHTAGS[text]


def test_a_flag_named_added_is_not_the_time():
    assert posts(pl.DataFrame({"tag": "a", "added": 1, "created_at": T}))[0][2] == T


@pytest.mark.parametrize("user", ["author", "creator_id"])
def test_a_time_of_adding_does_not_merge_a_logs_users(user):
    log = pl.DataFrame({user: ["ann", "bo"], "url": "u", "tag": "a", "added_at": T})
    assert [post[0] for post in posts(log)] == ["ann", "bo"]


@pytest.mark.parametrize(
    "more",
    [
        {"Title": "Emma"},
        {"url": "u", "publisher": "P"},
        {"url": "u", "title": "Emma", "date_added": T},
    ],
)
def test_an_author_who_may_be_either_stops_the_load(more):
    books = table(Author=["A B"], **more)
    assert "Pass --user-column 'Author', or --user NAME" in refusal(books)
    assert posts(books, user_column="Author")[0][0] == "A B"
    assert posts(books, user="bo")[0][0] == "bo"
    assert posts(books.with_columns(member=pl.lit("cy")))[0][0] == "cy"


@pytest.mark.parametrize("user", ["owner", "author"])
@pytest.mark.parametrize("signs", ["url time_added status", "href extended", "href description"])
def test_a_log_with_users_is_no_persons_export(put, user, signs):
    row = dict.fromkeys(signs.split(), "x") | {user: "ann", "tags": ".net, c sharp", "time": T}
    dataset = read(put("x.json", json.dumps([row])))
    assert dataset.posts.select("user", "tags").rows() == [("ann", [".net", "c sharp"])]


@pytest.mark.parametrize("page", [xml, pinboard])
def test_delicious_markers_go_where_it_looks_like_pinboard(put, page):
    assert posts(put("ann", page("a system:unfiled")))[0][3] == ["a"]


@pytest.mark.parametrize(
    "columns",
    [
        {"user": [{"id": 1, "protected": True}, {"id": 2, "protected": False}]},
        {"meta": [{"acl": {"visibility": it}} for it in ("private", "public")]},
    ],
)
def test_privacy_counts_inside_an_object(put, columns):
    frame = table(**columns)
    files = put("x.json", frame.write_json()), put("x.jsonl", frame.write_ndjson())
    for source in (frame, pd.DataFrame(frame.to_dicts()), *files):
        assert read(source).posts["private"].to_list() == [True, False]


@pytest.mark.parametrize("last", ["Protect", "Unprotect"])
def test_an_archive_is_private_unless_its_account_was_last_unprotected(put, tmp_path, last):
    changes = [("2023-05-01", last), ("2023-01-01", "Protect"), ("2023-02-01", "Unprotect")]
    history = [{"protectedHistory": {"protectedAt": at, "action": it}} for at, it in changes]
    start = "window.YTD.protected_history.part0 = "
    put("all/ann/data/protected-history.js", start + json.dumps(history))
    own = put("all/ann/data/tweets.js", tweets("#a"))
    put("all/bo/data/tweets.js", tweets("#b"))
    put("all/cy/data/tweets.js", tweets("#c"))
    put("all/cy/data/protected-history.js", start + "[ ]")
    for source, user, unknown in ((own, "tweets", []), (tmp_path / "all", "ann", ["bo", "cy"])):
        private = [it["user"] for it in read(source).posts.to_dicts() if it.get("private")]
        assert private == ([user, *unknown] if last == "Protect" else unknown)


@pytest.mark.parametrize("step", [1, -1])
def test_any_row_may_show_that_json_lines_are_our_own(put, notes, step):
    rows = [{"user": " a", "resource": "r", "tags": it, "time": 2012} for it in (None, ["x"])]
    source = put("x.jsonl", "\n".join(map(json.dumps, rows[::step])))
    assert posts(source) == [(" a", "r", 2012, ["x"])]
    assert "puts them in 1970" in notes.text
