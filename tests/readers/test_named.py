"""Datasets by name, against a server on loopback, and the real files."""

import functools
import hashlib
import shutil
import threading
from dataclasses import replace
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import polars as pl
import pytest

from producers.named import NAMED
from tests.readers.helpers import T, read, refusal

FILES = {"tags.dat": f"1::5::tea::{T}\n", "movies.dat": "5::Tea (1990)::Drama\n"}


@pytest.fixture
def mirror(put, tmp_path, monkeypatch):
    """Serves a made-up `movielens`, whose checksums stand in for the real ones."""
    for name, content in FILES.items():
        put(f"source/ml-10M100K/{name}", content)
    shutil.make_archive(tmp_path / "served/movielens/ml-10m", "zip", tmp_path / "source")
    sums = {name: hashlib.sha256(content.encode()).hexdigest() for name, content in FILES.items()}
    monkeypatch.setitem(NAMED, "movielens", replace(NAMED["movielens"], sha256=sums))
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("TAGREUSE_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("TAGREUSE_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.chdir(tmp_path)
        yield server
        server.shutdown()


def stop(server):
    server.shutdown()
    server.server_close()


def test_a_name_downloads_once_and_states_the_licence(mirror, notes, capsys):
    dataset = read("movielens")
    assert dataset.posts.select("tags", "title").rows() == [(["tea"], "Tea (1990)")]
    assert (dataset.name, dataset.known_as) == ("movielens", "movielens")
    assert "no commercial use" in notes.text
    assert "bytes" in capsys.readouterr().err
    stop(mirror)
    assert read("ml-10m").posts.equals(dataset.posts)


def test_a_download_that_fails_its_checksum_is_not_kept(mirror, put, tmp_path):
    put("source/ml-10M100K/tags.dat", f"1::5::coffee::{T}\n")
    shutil.make_archive(tmp_path / "served/movielens/ml-10m", "zip", tmp_path / "source")
    assert "tags.dat fails its checksum" in refusal("movielens")
    put("served/movielens/ml-20m.zip", "<html>Sign in</html>")
    assert "not an archive" in refusal("ml-20m")
    assert "the server answered 404" in refusal("lastfm")
    assert not list((tmp_path / "cache").iterdir())


def test_without_a_network_the_message_says_which_file_to_put_where(mirror, tmp_path):
    stop(mirror)
    message = refusal("movielens")
    assert "/movielens/ml-10m.zip some other way" in message
    assert f"put it at {tmp_path / 'cache/ml-10m.zip'}" in message
    shutil.copy(tmp_path / "served/movielens/ml-10m.zip", tmp_path / "cache")
    assert read("movielens").known_as == "movielens"


def test_only_the_exact_files_are_the_papers(mirror, put):
    assert read("source").known_as == "movielens"
    assert read("source", sample_users=0.9999).known_as is None
    put("source/ml-10M100K/tags.dat", FILES["tags.dat"] * 2)
    assert read("source").known_as is None


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("folder", "known_as", "counts"),
    [
        ("ml-10m", "movielens", (4009, 7601, 15238, 55484)),
        ("lastfm-2k", "lastfm", (1892, 12523, 9749, 71063)),
        ("ml-latest-small", None, (58, 1572, 1475, 1775)),
        ("stackexchange-cardano", None, (533, 1040, 224, 1040)),
    ],
)
def test_real_datasets_have_their_counts_and_titles(real_data, folder, known_as, counts):
    dataset = read(real_data / folder)
    posts = dataset.posts.filter(pl.col("time") >= 0)
    distinct = pl.col("user", "resource").n_unique(), pl.col("tags").explode().n_unique()
    assert posts.select(*distinct, pl.len()).row(0) == counts
    assert dataset.known_as == known_as
    assert posts["title"].count() > 0.98 * posts.height
