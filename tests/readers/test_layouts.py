"""Each source's own layout, on made-up rows."""

import bz2
import json
import shutil

import pytest

from tests.readers.helpers import T, posts, read, refusal

WHEN = "2023-11-14 22:13:20"
HASH = "a" * 32


def test_movielens_10m_has_no_quoting_and_titles_beside_it(put):
    put("ml/movies.dat", "5::Up: Again (1990)::Drama\n")
    rows = ['1::5::"open::', "1::5:::-)::", "1::5:: ::", "2::6::note:::", "3::6::::"]
    tags = put("ml/tags.dat", "".join(f"{row}{T}\n" for row in rows))
    for source in (tags, tags.parent):
        dataset = read(source)
        assert dataset.posts.select("tags", "title").rows() == [
            (['"open', ":-)"], "Up: Again (1990)"),
            (["note:"], None),
        ]
        assert dataset.skipped == {"posts without tags": 1, "empty or repeated tags": 1}
        assert dataset.known_as is None


def test_movielens_10m_names_a_malformed_line(put):
    message = refusal(put("tags.dat", f"1::5::a::{T}\n\n1::5::{T}\n"))
    assert "tags.dat, line 3: the row is not of the form user::movie::tag::seconds" in message


def test_todays_movielens_keeps_commas_in_tags_and_ignores_ratings(put):
    put("ml/ratings.csv", "userId,movieId,rating,timestamp\n")
    put("ml/movies.csv", 'movieId,title,genres\n5,"Fog, The",Horror\n')
    folder = put("ml/tags.csv", f'userId,movieId,tag,timestamp\n1,5,"dark, wet",{T}\n').parent
    assert read(folder).posts.select("tags", "title").rows() == [(["dark, wet"], "Fog, The")]


@pytest.mark.parametrize(
    ("kind", "names", "titles"),
    [
        ("artist", "tagID\ttagValue", 'id\tname\turl\n9\t"Odd" Al\tx\n'),
        ("bookmark", "id\tvalue", 'id\tmd5\ttitle\turl\n9\tff\t"Odd" Al\tx\n'),
        ("movie", "id\tvalue", 'id\ttitle\timdbID\n9\t"Odd" Al\t1\n'),
    ],
)
def test_hetrec_resolves_tag_ids(put, kind, names, titles):
    put(f"h/{kind}s.dat", titles)
    put("h/tags.dat", f"{names}\r\n1\tfrançais\r\n", "latin-1")
    header = f"userID\t{kind}ID\ttagID\ttimestamp\r\n"
    main = put(
        f"h/user_tagged{kind}s-timestamps.dat", f"{header}2\t9\t1\t{T}000\r\n2\t8\t1\t-5000\r\n"
    )
    for source in (main, main.parent, main.with_name("tags.dat")):
        assert read(source).posts.select("time", "tags", "title").rows() == [
            (T, ["français"], '"Odd" Al'),
            (-5, ["français"], None),
        ]
    main.write_text(f"{header}2\t9\t7\t{T}000\r\n")
    assert "line 2: the tag id '7' is not in tags.dat" in refusal(main)
    main.with_name("tags.dat").unlink()
    assert "Put tags.dat beside it" in refusal(main)


MACHINE = ["no-tag", "bibtex-import", "x-Export", "sys:a", "system:unfiled", "Imported"]


def test_pints_drops_machine_tags(put):
    rows = [f"{WHEN}\t1\t2\t{tag}\n" for tag in ['"web', *MACHINE, "no-tags"]]
    dataset = read(put("flickr_UsrResTag", "".join(rows) + f"{WHEN}\t1\t3\tno-tag\n"))
    assert dataset.posts.select("user", "resource", "time", "tags").rows() == [
        ("1", "2", T, ['"web', "no-tags"])
    ]
    assert dataset.skipped == {"machine tags": 7, "posts without tags": 1}


def test_a_dump_may_have_been_saved_with_another_separator(put):
    assert posts(put("x.csv", f'{WHEN},1,2,"a,b",\n')) == [("1", "2", T, ["a,b"])]
    assert posts(put("x.csv", f"1;2;{T};a,b;\n")) == [("1", "2", T, ["a", "b"])]


def test_other_layouts_keep_what_looks_like_a_machine_tag(put):
    assert posts(put("tags.dat", f"1::2::imported::{T}\n"))[0][3] == ["imported"]


def test_citeulike_has_the_article_first(put):
    rows = f"42|{HASH}|{WHEN}.25+00|genes\n42|{HASH}|{WHEN}+00|no-tag\n"
    source = put("current.bz2", bz2.compress(rows.encode()))
    assert posts(source) == [(HASH, "42", T + 0.25, ["genes"])]


def test_bibsonomy_resolves_contents_to_hashes(put, tmp_path):
    bibtex = ["\\N"] * 35
    bibtex[0], bibtex[28], bibtex[31] = "3", "simhash", "On\\\nlines"
    put("b/bibtex", "\t".join(bibtex) + "\n")
    put(
        "b/bookmark",
        f"1\turlhash\thttp://a\tA\\\ttab\t\\N\t{WHEN}\n2\turlhash\thttp://a\t\\N\t\t{WHEN}\n",
    )
    rows = ["7\tc\\\\d\t1\t1", "7\timported\t1\t1", "8\tweb\t2\t1", "8\tml\t3\t2"]
    tas = put("b/tas", "".join(f"{row}\t{WHEN}\n" for row in rows))
    archive = shutil.make_archive(tmp_path / "dump", "gztar", tmp_path, "b")
    for source in (tas.parent, archive):
        assert read(source).posts.select("user", "resource", "tags", "title").rows() == [
            ("7", "urlhash", ["c\\d"], "A\ttab"),
            ("8", "urlhash", ["web"], None),
            ("8", "simhash", ["ml"], "On\nlines"),
        ]
    tas.write_text(f"7\ta\\\nb\t1\t1\t{WHEN}\n7\ta\t99\t1\t{WHEN}\n")
    assert "tas, line 3: the content '99' is not in" in refusal(tas.parent)


def tagrec(user, resource, time, tags, rest=';""'):
    return f'"{user}";"{resource}";"{time}";"{tags}"{rest}\n'


def test_tagrec_takes_any_number_of_further_columns(put):
    rows = tagrec(7, 1, T, "kung fu,Classic") + tagrec(7, 2, T, '12" mix', ';"a,b";"4.0";"x"')
    assert posts(put("x.txt", rows + tagrec(8, 2, 5, "a", ""))) == [
        ("7", "1", T, ["kung fu", "classic"]),
        ("7", "2", T, ['12" mix']),
        ("8", "2", 5, ["a"]),
    ]


@pytest.mark.parametrize(
    "row", ['x7";"2";"5";"a"', '"7";"2";"5"', '"7";"2";"5";"a', '"7";"2";"5";"a"x']
)
def test_a_tagrec_row_needs_its_four_quoted_cells(put, row):
    source = put("x.txt", tagrec(7, 1, T, "a", ";;") + row)
    assert "line 2: the row is not of the form" in refusal(source)


def test_tagrecs_first_escape_may_come_late(put, small_chunks):
    rows = "".join(tagrec(7, number, T, "a") for number in range(40))
    found = posts(put("x.txt", rows + tagrec(7, "%u003d", T, "b%u002cc,d")))
    assert found[-1] == ("7", "=", T, ["b,c", "d"])


def test_a_given_split_is_honoured_however_it_is_named(put):
    train, test = tagrec(1, 1, T + 9, "a") + tagrec(1, 2, T + 8, "b"), tagrec(1, 2, T, "c")
    first = put("s/x_train.txt", train)
    put("s/x_test.txt", test)
    stem = first.with_name("x")
    assert read(stem).posts["held_out"].to_list() == [False, False, True]
    whole = put("s/x.txt", train + test)
    for source in (first, whole, first.parent):
        found = read(source).posts.select("tags", "held_out").rows()
        assert found == [(["a"], False), (["b"], False), (["c"], True)]
    alone = read(first, ignore_split=True).posts
    assert alone.height == 2
    assert "held_out" not in alone.columns


def question(number, tags, owner='OwnerUserId="5"'):
    return (
        f'<row Id="{number}" PostTypeId="1" CreationDate="2023-11-14T22:13:20.000" {owner} '
        f'Title="A &amp; B" Tags="{tags}" />\n'
    )


def test_stack_exchange_takes_owned_questions_in_both_spellings(put):
    rows = question(1, "&lt;c#&gt;&lt;io&gt;") + question(2, "|c++|io|") + question(3, "|a|", "")
    xml = f'<?xml version="1.0"?>\n<posts>\n{rows}<row Id="4" PostTypeId="2" />\n</posts>'
    dataset = read(put("Posts.xml", xml))
    assert dataset.posts.select("resource", "time", "tags", "title").rows() == [
        ("1", T, ["c#", "io"], "A & B"),
        ("2", T, ["c++", "io"], "A & B"),
    ]
    assert dataset.skipped == {"answers and wiki pages": 1, "questions without an owner": 1}
    assert "line 6: the XML is cut off" in refusal(put("Posts.xml", xml[:-20]))


def test_xml_entities_are_refused(put):
    xml = '<!DOCTYPE posts [\n<!ENTITY a "aaaa">]><posts><row Title="&a;"/></posts>'
    assert "line 2: the XML declares an entity" in refusal(put("Posts.xml", xml))


NETSCAPE = f"""<!DOCTYPE NETSCAPE-Bookmark-file-1>
<H1>Bookmarks</H1>
<DL><p>
<DT><H3 ADD_DATE="1">Folder</H3>
<DL><p>
<DT><A HREF="https://a.example/?x=1&amp;y=2" ADD_DATE="{T}" PRIVATE="1" TAGS="slow food,Tea">Tea &amp; cake</A>
<DD>See <a href="https://other.example">this</a>
<DT><A HREF="https://b.example/">No tags, no date</A>
</DL><p>
</DL><p>
"""  # noqa: E501
PINBOARD = json.dumps(
    [{"href": "https://b.example/", "description": "B", "time": "2023-11-14T22:13:20Z",
      "shared": "yes", "tags": "tea a,b"}]
)  # fmt: skip


def test_a_folder_of_exports_has_a_user_for_each_file(put):
    put("x/ann.html", NETSCAPE)
    put("x/README.md", "Our exports")
    put("x/.DS_Store", b"\0\1")
    put("x/eve.json", "[]")
    dataset = read(put("x/bo.b.json", PINBOARD).parent)
    assert dataset.posts.select("user", "resource", "time", "tags", "title", "private").rows() == [
        ("ann", "https://a.example/?x=1&y=2", T, ["slow food", "tea"], "Tea & cake", True),
        ("bo.b", "https://b.example/", T, ["tea", "a,b"], "B", False),
    ]
    assert dataset.skipped == {"other files": 1, "posts without tags": 1}


def test_a_cut_off_export_is_not_taken_for_whole(put):
    assert "cut off" in refusal(put("ann.html", NETSCAPE[: NETSCAPE.index("<DD>")]))
    assert "cut off" in refusal(put("bo.json", PINBOARD[:-9]))


def test_a_folder_of_several_datasets_asks_for_one(put):
    put("all/a/tags.dat", f"1::2::a::{T}\n")
    assert "several datasets: a, b" in refusal(put("all/b/tags.dat", f"1::2::a::{T}\n").parents[1])


@pytest.mark.parametrize("title", ["A\rB", "A\r\\\nB"])
def test_bibsonomy_may_have_a_carriage_return_in_a_field(put, title):
    put("b/bookmark", f"1\thash\thttp://a\t{title}\tA note\t{WHEN}\n")
    tas = put("b/tas", f"7\ta\t1\t1\t{WHEN}\n")
    assert read(tas).posts.select("title", "text").rows() == [(title.replace("\\", ""), "A note")]


@pytest.mark.parametrize("control", ["&#x1B;", "&#8;", "&#xD83D;", "\x1b" * 9])
def test_a_control_character_does_not_stop_a_dump(put, control):
    row = question(1, "|a|", f'OwnerUserId="5" Body="It prints {control}[0m&#xA;"')
    answers = '<row Id="2" PostTypeId="2" Body="Use a pipe." />\n' * 20
    assert posts(put("Posts.xml", f"<posts>\n{row}{answers}</posts>")) == [("5", "1", T, ["a"])]


def test_hetrec_names_the_column_that_it_cannot_find(put):
    put("h/tags.dat", "id\tvalue\n1\ta\n")
    name, rows = "h/user_taggedmovies-timestamps.dat", f"\n7\t9\t1\t{T}000\n"
    assert posts(put(name, f"userID\tmovieID\ttagID\tUnix time{rows}")) == [("7", "9", T, ["a"])]
    assert "names its time column" in refusal(put(name, f"userID\tmovieID\ttagID\tZeit{rows}"))
