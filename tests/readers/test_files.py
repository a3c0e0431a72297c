"""Files as people save them, and files that can't be read."""

import bz2
import csv
import gc
import gzip
import io
import lzma
import zipfile

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.readers.helpers import CLEAN, POSTS, T, posts, read, refusal

HEADER = "user,resource,tag,time\n"


def zipped(**files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


SAVED = {
    **{mark: CLEAN.replace(",", mark) for mark in [";", "\t", "|", ", "]},
    **{name: CLEAN.encode(name) for name in ["utf-8-sig", "utf-16", "utf-16-be", "cp1252"]},
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "title": "Tags by user, resource\nsep=,\n\n" + CLEAN,
    "capitals": CLEAN.replace(HEADER, " USER , Resource ID,Tag,Time (UTC)\n"),
    "quoted": "".join('"' + row.replace(",", '","') + '"\n' for row in CLEAN.splitlines()),
    "trailing commas": HEADER + CLEAN.removeprefix(HEADER).replace("\n", ",,\n"),
    "joined files": CLEAN + CLEAN,
    "gz": gzip.compress(CLEAN.encode("utf-16")),
    "bz2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zip": zipped(**{"a/log.csv": CLEAN, "a/README.txt": "Hello", "__MACOSX/a/._log.csv": "\0"}),
}


@pytest.mark.parametrize("how", SAVED)
def test_it_gives_the_same_posts_as_the_clean_file(put, how):
    assert posts(put("saved", SAVED[how])) == POSTS


@pytest.mark.parametrize("how", ["crlf", "cr", "utf-16", "blank rows", "title", "quoted"])
def test_block_boundaries_change_nothing(put, small_chunks, how):
    assert posts(put("saved", SAVED[how])) == POSTS


def test_an_encoding_may_show_late_or_be_named(put, small_chunks):
    late = HEADER + f"u,r,plain,{T}\n" * 50 + f"u,r,“café”,{T}\n"
    assert posts(put("x.csv", late, "cp1252"))[0][3] == ["plain", "“café”"]
    russian = put("x.csv", f"{HEADER}u,r,чай,{T}\n", "cp1251")
    assert posts(russian, encoding="cp1251")[0][3] == ["чай"]
    assert "line 2: a tag holds bytes that are not text" in refusal(russian, encoding="utf-8")


def test_a_load_says_what_it_found_read_and_skipped(put, notes):
    source = put("x.csv", "Export\n" + CLEAN.replace(",", ";") + f"bo;r1;;{T}\n", "cp1252")
    read(source)
    assert notes.messages == [
        f"{source}: a table divided by semicolons; Windows-1252 text.",
        "Read 5 rows as 3 posts; skipped 1 line above the header, 1 post without tags.",
    ]


BAD_ROWS = {
    "u,r,a": "the row has 3 fields, not 5",
    f"u,r,a,b,{T},x": "the row has 6 fields, not 5",
    f",r,a,{T},": "the user is missing",
    f"u, ,a,{T},": "the resource is missing",
    "u,r,a,noon,": "'noon' is not a time",
    f'u,r,"a,{T},': "a quote is not closed",
    f"u,r,{'a' * 1001},{T},": "a tag is longer than the limit of 1,000",
    f"u,{'r' * 200_000},a,{T},": "the resource is longer than the limit of 16,384",
}


@pytest.mark.parametrize("row", BAD_ROWS, ids=BAD_ROWS.values())
@pytest.mark.parametrize("in_blocks", [False, True])
def test_a_malformed_row_is_named_by_line_or_skipped(put, request, monkeypatch, row, in_blocks):
    if in_blocks:
        request.getfixturevalue("small_chunks")
    above = f'Title\nuser,resource,tag,time,title\nu,1,a,{T},"two\nlines"\n\n'
    above += f"u,2,a,{T},\n" * 10
    source = put("x.csv", f'{above}{row}\nu,3,b,{T},\nu,4,12",{T},\n')
    assert f"x.csv, line 16: {BAD_ROWS[row]}" in refusal(source)
    dataset = read(source, skip_bad_rows=True)
    assert dataset.posts["tags"].to_list() == [["a"], ["a"], ["b"], ['12"']]
    assert dataset.posts["title"][0] == "two\nlines"
    assert dataset.skipped["malformed rows"] == 1


@settings(max_examples=40)
@given(st.lists(st.text('a,"\n é', max_size=5), min_size=1, max_size=12), st.booleans())
def test_quoted_cells_are_read_as_the_csv_module_wrote_them(put, small_chunks, titles, crlf):
    written = io.StringIO()
    writer = csv.writer(written, lineterminator="\r\n" if crlf else "\n")
    writer.writerow(["user", "ignored", "tag", "title", "time"])
    writer.writerows(["u", title, "a", title, T] for title in titles)
    content = written.getvalue()
    found = read(put("x.csv", content)).posts["title"].to_list()
    assert found == [title.strip() or None for title in titles]
    assert f"line {content.count(chr(10)) + 1}: " in refusal(put("x.csv", content + "u,,a,,x\n"))


def test_the_first_malformed_row_is_the_one_named(put):
    assert "line 2: 'x' is not" in refusal(put("x.csv", f"{HEADER}u,r,a,x\nu,r\n"))


def test_a_tab_separated_file_need_not_quote(put):
    rows = ['"open', "plain", '"Odd" Al']
    source = put("x.tsv", "user\ttag\ttime\n" + "".join(f"u\t{tag}\t{T}\n" for tag in rows))
    assert read(source).posts["spellings"].to_list() == [[tag] for tag in rows]


def test_two_stray_quotes_do_not_swallow_the_rows_between(put):
    source = put("x.tsv", f'user\ttext\ttime\nu\t"so #a\t{T}\nv\t#b she said"\t{T}\n')
    assert posts(source) == [("u", "1", T, ["a"]), ("v", "2", T, ["b"])]


def test_json_lines_leave_the_garbage_collector_on(put):
    good = f'{{"user": "u", "tags": ["a"], "time": {T}}}\n'
    assert posts(put("good.jsonl", good)) and gc.isenabled()
    assert refusal(put("bad.jsonl", good + "[")) and gc.isenabled()


def test_a_malformed_json_line_is_named_or_skipped(put):
    good = f'{{"user": "u", "tags": ["a"], "time": {T}}}\n'
    source = put("x.jsonl", f'{good}\n{{"user": \n[1]\n{good}')
    assert "x.jsonl, line 3: this is not a JSON object" in refusal(source)
    assert read(source, skip_bad_rows=True).skipped == {"malformed rows": 2}


def parquet():
    file = io.BytesIO()
    pl.read_csv(CLEAN.encode()).write_parquet(file)
    return file.getvalue()


UNREADABLE = {
    "nothing": (b"", "is empty"),
    "blank": (b"\xef\xbb\xbf \r\n", "is empty"),
    "empty zip": (zipped(), "is empty"),
    "header": (HEADER, "has no rows"),
    "no tags": (f"{HEADER}u,r, ,{T}\n", "has no tags: skipped 1 post"),
    "cut gz": (SAVED["gz"][:-20], "cut-off or damaged archive"),
    "cut bz2": (SAVED["bz2"][:-20], "cut-off or damaged archive"),
    "cut zip": (SAVED["zip"][:-30], "cut-off or damaged archive"),
    "cut parquet": (parquet()[:-30], "cut-off or damaged Parquet"),
    "picture": (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "wrong kind of file: it holds image/png"),
    "control codes": (HEADER + "\x1b" * 9, "If it is text, pass --encoding"),
    "prose": ("Dear diary\nToday it rained\n", "wrong kind of file: it is text"),
    "page": ("<html><body>404</body></html>", "wrong kind of file: HTML or XML"),
    "ratings": (f"userId,movieId,rating,timestamp\n1,2,3,{T}\n", "has no tags column"),
    "two columns": (f"user,tag,tag,time\nu,a,b,{T}\n", "two columns named 'tag'"),
    "deep json": ("[{}," + "[" * 100_000, "nested too deeply"),
    "long line": (HEADER + "x" * 5_000_000, "line of more than 4,000,000 characters"),
    "many tags": (
        f"user,tags,time\nu,{'|'.join(map(str, range(2001)))},{T}\n",
        "line 2: the post has more tags than the limit of 2,000",
    ),
}


@pytest.mark.parametrize("what", UNREADABLE)
def test_each_kind_of_unreadable_file_has_its_own_message(put, what):
    content, cause = UNREADABLE[what]
    message = refusal(put("given", content))
    assert "given" in message
    assert cause in message


def test_a_missing_file_is_named(tmp_path):
    assert f"no file or folder {tmp_path / 'gone.csv'}" in refusal(tmp_path / "gone.csv")


@pytest.mark.parametrize("pack", [gzip.compress, lambda data: zipped(log=data)])
def test_an_archive_that_expands_too_far_is_refused(put, monkeypatch, pack):
    monkeypatch.setattr("producers.reading.files.FREE_EXPANSION", 2**20)
    assert "expands to more than 250 times" in refusal(
        put("x", pack(CLEAN.encode() + b"\n" * 2**22))
    )


def test_a_sheet_with_a_far_off_cell_is_refused(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "x.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "user")
        sheet.write(5000, 16_000, "x")
    assert "spans more than 50,000,000 cells" in refusal(tmp_path / "x.xlsx")


@pytest.mark.parametrize("place", [0, 2, 4])
@pytest.mark.parametrize("byte", [b"\xe9", b"\x81"])
def test_one_broken_byte_does_not_garble_a_utf8_file(put, place, byte):
    rows = CLEAN.encode().splitlines(keepends=True)
    rows.insert(place + 1, b"bob,r3,%b,1700000000\n" % byte)
    damaged = put("x.csv", b"".join(rows))
    assert "partly UTF-8, but has bytes that are not. Pass --encoding utf-8" in refusal(damaged)
    assert f"line {place + 2}: a tag holds bytes" in refusal(damaged, encoding="utf-8")
    assert posts(damaged, encoding="utf-8", skip_bad_rows=True) == POSTS


def test_windows_1252_is_not_taken_for_latin_1(put):
    source = put("x.csv", f"{HEADER}u,r,São,{T}\nu,r,cœur’s,{T}\n", "cp1252")
    assert posts(source)[0][3] == ["são", "cœur’s"]


def test_xml_is_read_in_the_encoding_that_it_declares(put):
    post = f'<posts><post href="u" description="d" tag="żółw" time="{T}"/></posts>'
    page = '<?xml version="1.0" encoding="{}"?>' + post
    assert posts(put("x.xml", page.format("ISO-8859-2"), "iso-8859-2"))[0][3] == ["żółw"]
    assert "unknown encoding runes" in refusal(put("x.xml", page.format("runes")))


def test_files_beside_anyones_tags_csv_are_counted(put):
    put("logs/more.csv", CLEAN)
    assert read(put("logs/tags.csv", CLEAN).parent).skipped == {"other files": 1}


@pytest.mark.parametrize(
    ("file", "name"), [("v1.2.csv", "v1.2"), ("log.csv.gz", "log"), ("a\x1b.csv", "a\\x1b")]
)
def test_a_dataset_is_named_after_its_file(put, file, name):
    assert read(put(file, CLEAN)).name == name


def test_columns_may_be_numbered_with_integers(put):
    rows = put("log.csv", CLEAN.removeprefix(HEADER))
    assert posts(rows, user_column=1, resource_column=2, tag_column=3, time_column=4) == POSTS


def test_small_numbers_taken_for_seconds_are_pointed_out(put, notes):
    read(put("log.csv", HEADER + "ann,1,tea,19\n"))
    assert "puts them in 1970" in notes.text
