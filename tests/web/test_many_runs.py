"""More runs than can be open at once, and runs that are slow beside live ones."""

import json
import resource
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from tagreuse import Recommender
from tests.streams.rig import eventually
from tests.web.service import Client, Service

RUNS, FILES = 40, 256


class Patient(Client):
    """It asks again after a 503, as an app should: opening runs can keep a slow disk busy."""

    def request(self, *arguments, **options):
        ask = partial(super().request, *arguments, **options)
        return eventually(lambda: [it for it in [ask()] if it.status_code != 503])[0]


def limit_files(program):
    resource.prlimit(program.process.pid, resource.RLIMIT_NOFILE, (FILES, FILES))
    return program


def fill(url, at_once):
    def post(client):
        for turn in range(3):
            client.post("ann", f"r{turn}", f"{client.run}.{turn}")

    clients = [Patient(url, f"team{number}", at_once=at_once) for number in range(RUNS)]
    with ThreadPoolExecutor(RUNS) as pool:
        list(pool.map(post, clients))


def assert_whole(url):
    listed = Client(url).get("/runs").json()["runs"]
    assert len(listed) == RUNS
    for run in listed:
        client = Patient(url, run["run"])
        assert sorted(client.tags(user="ann")) == [f"{client.run}.{turn}" for turn in range(3)]


def test_serve_opens_runs_as_they_are_needed(tmp_path):
    with limit_files(Service(tmp_path / "state")) as service:
        fill(service.url, at_once=True)
        assert_whole(service.url)
        assert len(Client(service.url).get("/health").json()["runs"]) == FILES // 32
    with Service(tmp_path / "state") as restarted:
        assert_whole(restarted.url)


@pytest.mark.broker
def test_a_worker_opens_runs_as_they_are_needed(rig):
    worker = limit_files(rig.worker().wait())
    fill(worker.url, at_once=False)
    assert_whole(worker.url)
    worker.kill()
    rig.evict_workers()
    rig.delete("partials", "metrics")
    worker = limit_files(rig.worker()).wait()
    runs = Client(worker.url)
    eventually(lambda: {it["position"] for it in runs.get("/runs").json()["runs"]} == {3})
    assert_whole(worker.url)


STUCK = """
import pathlib, time

class Stuck:
    def learn(self, post):
        while not pathlib.Path(__file__).with_name("go").exists():
            time.sleep(0.1)

    def rank(self, query):
        return []
"""


@pytest.mark.broker
def test_a_live_run_does_not_wait_for_a_replay_on_its_partition(rig):
    (plugin := rig.folder / "stuck.py").write_text(STUCK)
    rig.environment |= {"TAGREUSE_PARTITIONS": "1", "TAGREUSE_PLUGINS": str(plugin)}
    rig.run("replay", "sim:demo", "--run=slow", "--algorithms=Stuck")
    live = Client(rig.worker().wait().url, at_once=False)
    live.post("ann", "r", "first")
    assert live.tags(user="ann") == ["first"]
    assert json.loads(rig.run("runs", "--json"))["runs"][0]["applied"] == 0
    plugin.with_name("go").touch()
    assert rig.watch("slow")["status"] == "finished"


@pytest.mark.broker
def test_a_run_that_is_deleted_with_a_backlog_goes(rig):
    rig.run("replay", "sim:lastfm", "--run=slow", "--protocol=all", "--algorithms=pitf:draws=9999")
    worker = rig.worker().wait()
    rig.wait_for("slow", lambda report: report["position"])
    rig.run("runs", "delete", "slow")
    eventually(lambda: not list(worker.folder.glob("*/*/*-slow")), 60)
    eventually(lambda: not worker.gauge("tagreuse_lag_records"), 60)


def test_a_run_that_cannot_be_opened_shows_in_health(tmp_path):
    with Service(tmp_path / "state") as service, Recommender(service.state / "taken"):
        taken = Client(service.url, "taken")
        assert taken.request("GET", "suggest").status_code == 503
        assert "taken" in taken.request("GET", "/health").json()["stopped"]
        Client(service.url).post("ann", "r", "a")
        assert taken.get("/health").ok
