"""Several workers behind the same routes."""

import json

import pytest

from streams.kafka.records import End
from tests.streams.feeds import post
from tests.streams.rig import eventually
from tests.web.service import Client

pytestmark = pytest.mark.broker


def test_any_worker_answers_and_never_from_the_wrong_state(rig):
    token = {"TAGREUSE_TOKEN": "sesame"}
    first = rig.worker("first", **token)
    eventually(lambda: first.health()["status"] == "ok")
    runs = [Client(first.url, name, at_once=False, token="sesame") for name in ("one", "two")]
    for run in runs:
        run.post("ada", "a", f"Tag of {run.run}")
    statuses = set()

    def answers(worker):
        """Whether it does for both runs. It may only be right, or ask for patience."""
        answered = 0
        for run in runs:
            client = Client(worker.url, run.run, token="sesame")
            response = client.request("GET", "suggest?user=ada")
            statuses.add(response.status_code)
            if response.ok:
                answered += 1
                assert response.json()["suggestions"][0]["tag"] == f"Tag of {run.run}"
            else:
                assert (response.status_code, response.headers["Retry-After"]) == (503, "1")
        return answered == len(runs)

    second = rig.worker("second", **token)
    eventually(lambda: answers(first) and second.health()["status"] == "ok")
    eventually(lambda: answers(first) and answers(second))
    for worker in first, second:
        client = Client(worker.url, token="sesame")
        assert len(client.get("/health").json()["runs"]) == 1  # So it passed the other one on.
        for run in runs:
            assert f"Tag of {run.run}" in client.get(f"/runs/{run.run}/posts").text
            older = {"user": "ada", "resource": "a", "tags": ["old"], "time": 1}
            answer = client.request("POST", f"/runs/{run.run}/posts", json=older).json()
            assert answer["passed_over"] == [{"change": 1, "reason": "older"}]

    # Acknowledged means in Kafka, so it outlives the worker that took it.
    post = {"user": "bob", "resource": "b", "tags": ["late"]}
    for run in runs:
        assert run.request("POST", "posts", json=post).ok
    first.kill()
    eventually(lambda: answers(second))
    assert 503 in statuses
    for run in runs:
        client = Client(second.url, run.run, token="sesame")
        eventually(lambda client=client: "late" in client.request("GET", "suggest?user=bob").text)


def test_a_replay_is_history_for_live_posts(rig):
    worker = rig.worker().wait()
    for name, protocol in ("past", "last"), ("frozen", "paper"):
        options = f"--run={name}", f"--protocol={protocol}", "--shards=2", "--algorithms=bll"
        rig.run("replay", "sim:demo:scale=0.05", *options)
        rig.wait_for(name, lambda report: report["status"] == "finished")
    post = {"user": "u1", "resource": "new", "tags": ["Brand-New"]}
    assert Client(worker.url, "frozen").request("POST", "posts", json=post).status_code == 409
    client = Client(worker.url, "past")
    client.change("POST", "posts", json=post)
    eventually(lambda: client.tags(user="u1")[0] == "Brand-New")


def test_another_address_needs_a_token(rig):
    worker = rig.worker(TAGREUSE_FAUST_WEB_BIND="0.0.0.0", TAGREUSE_TOKEN="")
    assert worker.process.wait() != 0
    assert "TAGREUSE_TOKEN" in worker.output


def test_a_transaction_at_the_end_of_the_posts_topic_keeps_no_request_waiting(rig):
    worker = rig.worker().wait()
    with rig.open_transaction("app", post(1), seconds=0):
        pass
    rig.wait_for("app", lambda report: report["position"])
    assert Client(worker.url, "unknown").request("GET", "metrics").status_code == 404
    Client(worker.url, "new", at_once=False).post("ada", "a", "tag")


def test_an_open_transaction_shows_everywhere_and_no_erasure_is_claimed_behind_it(rig):
    worker = rig.worker().wait()
    client = Client(worker.url, "app", at_once=False)
    client.post("ada", "a", "tag")
    rig.send("app", [End()])
    rig.wait_for("app", lambda report: report["status"] == "finished")
    with rig.open_transaction("other", post(1)):
        refusal = client.request("DELETE", "users/ada")
        assert refusal.status_code == 503
        assert "open transaction" in refusal.text
        assert "ada" in client.get("posts").text
        eventually(lambda: worker.health()["status"] == "held back")
        assert worker.health()["held_back"] == {"other": 1, "app": 1}
        assert worker.gauge('tagreuse_lag_posts{run="app"') == 1
        assert (
            worker.gauge('tagreuse_lag_records{partition="0",topic="' + rig.cluster.topic("posts"))
            == 2
        )
        report = rig.wait_for("app", lambda report: report["held_back"])
        assert (report["status"], report["lag"]) == ("live", 1)
        eventually(lambda: client.get("/runs").json()["runs"][0]["lag"] == 1)
        assert rig.runs()["app"]["held_back"] == 1
        assert "other: an open transaction holds back 1" in rig.run("runs")
        assert json.loads(rig.run("watch", "app", "--once", "--json"))["lag"] == 1
    assert client.request("DELETE", "users/ada").status_code == 200
    assert "ada" not in client.get("posts").text
    eventually(lambda: worker.health()["status"] == "ok" and not worker.gauge("tagreuse_lag_"))
