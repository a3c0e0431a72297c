"""Deleting a run, saying how it stands, and errors that no route raises."""

import http.client
import json
import socket
import subprocess
import sys

import pytest
from yarl import URL

from streams.programs import TAGREUSE, Program
from streams.web.errors import MAX_URL_BYTES
from tagreuse import Recommender
from tagreuse_state.errors import TagreuseError
from tests.streams.rig import eventually
from tests.web.service import ENVIRONMENT, Client, tagreuse


def listed(client):
    return {it["run"]: it for it in client.get("/runs").json()["runs"]}.get(client.run)


def test_a_deleted_run_is_gone_and_its_name_is_free(api):
    api.post("ada", "a", "old")
    before, path = listed(api), f"/runs/{api.run}"
    assert api.request("DELETE", f"{path}?user=ada").status_code == 400
    assert api.request("DELETE", path).json() == {"accepted": 1}
    assert listed(api) is None
    assert api.request("GET", "suggest").status_code == 404
    assert api.request("DELETE", path).status_code == 404

    again = Client(api.url, api.run, at_once=False)
    again.post("ada", "b", "new")
    assert again.tags(user="ada") == ["new"]
    assert listed(again)["id"] != before["id"]


def test_posts_and_users_are_counted_down(api):
    for user, resource in "aa", "ab", "ba", "ca":
        api.post(user, resource, "tag")
    api.change("DELETE", "users/b")
    assert listed(api)["posts"] == 3
    assert api.get("users").json()["users"] == [
        {"user": "c", "posts": 1},
        {"user": "a", "posts": 2},
    ]
    assert api.get("users", user="b").json()["users"] == []


def test_serve_removes_the_folder_unless_it_is_in_use(service, embedded, tmp_path):
    folder, path = service.state / embedded.run, f"/runs/{embedded.run}"
    with Recommender(folder) as other:
        other.learn("ada", "a", ["tag"])
        other.backup(tmp_path / "backup")
        other.erase("ada")
        assert embedded.request("DELETE", path).status_code == 409
    (folder / "CURRENT").write_text("damaged")
    assert listed(embedded)["status"] == "failed"
    assert embedded.request("DELETE", path).ok
    assert not folder.exists()
    assert embedded.get("/health").json()["status"] == "ok"
    restored = tagreuse("restore", tmp_path / "backup", "--state", tmp_path / "state")
    assert "erased since the backup: 1" in restored


def test_a_recommender_deletes_its_run_and_nothing_else(tmp_path):
    with Recommender(folder := tmp_path / "run") as tagger:
        tagger.learn("ada", "a", ["tag"])
        tagger.export(folder / "mine.jsonl")
        tagger.delete_run()
        with pytest.raises(TagreuseError, match="deleted"):
            tagger.suggest("ada")
    assert [it.name for it in folder.iterdir()] == ["mine.jsonl"]
    with Recommender(folder) as tagger:
        assert tagger.suggest("ada") == []


@pytest.mark.broker
def test_a_dead_replay_is_stalled(worker):
    client = Client(worker.url)
    command = [*TAGREUSE, "replay", "sim:demo:scale=0.05", f"--run={client.run}", "--rate=20"]
    command.append("--sample-users=0.9")

    def printed(*arguments):
        return tagreuse(*arguments, **worker.environment)

    def as_runs_says():
        return next(
            it for it in json.loads(printed("runs", "--json"))["runs"] if it["run"] == client.run
        )

    log = worker.folder.with_name("watch.log")
    with Program([*TAGREUSE, "watch", client.run], log, worker.environment) as watching:
        with Program(command, log.with_name("replay.log"), worker.environment):
            eventually(lambda: (listed(client) or {}).get("status") == "running")
            assert as_runs_says()["status"] == "running"
        eventually(lambda: "replay sends nothing" in watching.output, 60)
    eventually(lambda: "replay sends nothing" in (listed(client)["error"] or ""), 60)
    assert client.get("metrics").json()["status"] == "stalled"
    eventually(lambda: "replay sends nothing" in (as_runs_says()["error"] or ""), 60)
    assert json.loads(printed("watch", client.run, "--once", "--json"))["status"] == "stalled"
    assert as_runs_says()["provenance"]["sample_users"] == 0.9
    assert "90% of the users" in listed(client)["label"]


def test_commands_for_kafka_need_no_numba():
    modules = "streams.kafka.replay, streams.kafka.watch, tagreuse.cli.commands.runs"
    check = f"import sys, {modules}; assert 'numba' not in sys.modules"
    subprocess.run([sys.executable, "-c", check], env=ENVIRONMENT, check=True)


POST = "POST /runs/any/posts HTTP/1.1\r\nHost: localhost\r\n"
MALFORMED = [
    (f"GET /?{'x' * MAX_URL_BYTES} HTTP/1.1\r\n\r\n", 400, "POST"),
    (f"GET / HTTP/1.1\r\nCookie: {'x' * 9000}\r\n\r\n", 400, "header"),
    ("GET /a b HTTP/1.1\r\n\r\n", 400, "not valid HTTP"),
    (f"{POST}Content-Length: many\r\n\r\n", 400, "not valid HTTP"),
    (f"{POST}Transfer-Encoding: chunked\r\n\r\nzz\r\n", 400, "not valid HTTP"),
    (f"{POST}Expect: more\r\n\r\n", 417, "Expectation"),
]


def test_a_later_chunk_that_is_malformed_gets_an_answer(api):
    with socket.create_connection(("127.0.0.1", URL(api.url).port), 10) as connection:
        head = f"{POST}Transfer-Encoding: chunked\r\nExpect: 100-continue\r\n\r\n"
        connection.sendall(f"{head}1\r\n{{\r\n".encode())
        assert b"100 Continue" in connection.recv(100)
        connection.sendall(b"zz\r\n")
        (response := http.client.HTTPResponse(connection)).begin()
        assert response.status == 400 and "chunks" in json.load(response)["error"]


def test_what_aiohttp_refuses_is_json_too(api):
    for request, status, cause in MALFORMED:
        with socket.create_connection(("127.0.0.1", URL(api.url).port), 30) as connection:
            connection.sendall(request.encode())
            (response := http.client.HTTPResponse(connection)).begin()
            assert (response.status, response.headers["Content-Type"]) == (
                status,
                "application/json",
            )
            assert cause in json.load(response)["error"]
    api.post("ada", "a", "tag")
    assert api.tags(user="ada", title="标签" * 8000) == ["tag"]
