"""A real `tagreuse serve`, and a client for it or for a worker."""

import os
import subprocess
import uuid

import requests

from streams.exclusive import free_port
from streams.programs import TAGREUSE, Program
from tests.streams.rig import PATIENCE, ROOT, compile_once, eventually

ENVIRONMENT = os.environ | {"PYTHONPATH": str(ROOT), "TAGREUSE_TOKEN": ""}


def tagreuse(*arguments, fails=False, **environment):
    """What the command printed."""
    done = subprocess.run(
        [*TAGREUSE, *map(str, arguments)],
        env=ENVIRONMENT | environment,
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )
    assert bool(done.returncode) == fails, done.stdout + done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done.stdout or done.stderr


class Service(Program):
    def __init__(self, state, *options, **environment):
        compile_once()
        self.state, self.port = state, free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        command = [*TAGREUSE, "serve", f"--state={state}", f"--port={self.port}", *options]
        super().__init__(command, state.with_suffix(".log"), ENVIRONMENT | environment)
        try:
            self.wait_until(lambda: "Serving on" in self.output, PATIENCE)
        except BaseException:
            self.kill()
            raise


class Client:
    """Of one run, with a name of its own unless told one."""

    def __init__(self, url, run=None, *, at_once=True, token=None):
        self.url, self.run, self._at_once = url, run or f"run-{uuid.uuid4().hex[:8]}", at_once
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._sent = 0
        self.environment = {}

    def request(self, method, path, headers=None, **options):
        """A path without a leading slash is under the run."""
        url = self.url + (path if path.startswith("/") else f"/runs/{self.run}/{path}")
        with requests.Session() as session:
            session.trust_env = False
            headers = self._headers | (headers or {})
            return session.request(method, url, headers=headers, timeout=PATIENCE, **options)

    def get(self, path, **parameters):
        response = self.request("GET", path, params=parameters)
        assert response.status_code == 200, response.text
        return response

    def change(self, method, path, **options):
        """Embedded, it must show at once. Through Kafka, wait until it is applied."""
        response = self.request(method, path, **options)
        assert response.status_code == 200, response.text
        self._sent += response.json()["accepted"]
        if not self._at_once:
            eventually(lambda: self.get("metrics").json()["position"] >= self._sent, 60)

    def post(self, user, resource, *tags, **others):
        post = {"user": user, "resource": resource, "tags": tags}
        self.change("POST", "posts", json=post | others)

    def tags(self, **question):
        return [it["tag"] for it in self.get("suggest", **question).json()["suggestions"]]
