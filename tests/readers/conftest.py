import logging

import pytest


@pytest.fixture
def put(tmp_path):
    """Write a file under the test's folder."""

    def write(name, content, encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return write


@pytest.fixture(autouse=True)
def notes(caplog):
    caplog.set_level(logging.INFO, "tagreuse")
    return caplog


@pytest.fixture
def small_chunks(monkeypatch):
    """Makes a small file cross many block boundaries."""
    monkeypatch.setattr("producers.reading.text.CHUNK_SIZE", 64)
    monkeypatch.setattr("producers.reading.posts.BATCH_POSTS", 2)
    monkeypatch.setattr("producers.spill.MOST_ROWS", 2)
