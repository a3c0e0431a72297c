"""The tests' container broker, through the real libraries, against a mock of Docker's API."""

import json
import socketserver
import struct
import tempfile
import threading
from http.server import BaseHTTPRequestHandler

import pytest
from testcontainers.core.config import testcontainers_config

from streams.broker import KAFKA_VERSION
from tests.streams.fixtures import container_broker, docker_runs

LINE = b"INFO [KafkaRaftServer nodeId=1] Kafka Server started\n"
ANSWERS = {
    "_ping": b"OK",
    "version": b'{"ApiVersion": "1.44"}',
    "create": b'{"Id": "kafka"}',
    "json": b'{"Id": "kafka", "Config": {"Tty": false}}',
    "logs": struct.pack(">BxxxL", 1, len(LINE)) + LINE,
}


class Docker(BaseHTTPRequestHandler):
    def answer(self):
        action = self.path.partition("?")[0].rpartition("/")[2]
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.asked[self.command, action] = body
        self.send_response_only(200)
        self.end_headers()
        self.wfile.write(ANSWERS.get(action, b""))

    do_GET = do_POST = do_DELETE = answer


@pytest.fixture
def asked(monkeypatch):
    """What Docker was asked: the body for each method and last part of a path."""
    with (
        tempfile.TemporaryDirectory() as folder,  # pytest's paths are too long for a socket.
        socketserver.UnixStreamServer(f"{folder}/docker", Docker) as server,
    ):
        server.asked = {}
        monkeypatch.setenv("DOCKER_HOST", f"unix://{server.server_address}")
        monkeypatch.setattr(testcontainers_config, "tc_properties", {})  # They may name a host.
        monkeypatch.setattr(testcontainers_config, "ryuk_disabled", True)
        threading.Thread(target=server.serve_forever).start()
        yield server.asked
        server.shutdown()


def test_the_container_is_published_on_loopback_where_it_says_and_is_removed(asked):
    assert docker_runs()
    with container_broker() as address:
        assert ("POST", "start") in asked
    assert ("DELETE", "kafka") in asked
    created, port = json.loads(asked["POST", "create"]), address.rpartition(":")[2]
    assert created["Image"] == f"apache/kafka:{KAFKA_VERSION}"
    assert created["HostConfig"]["PortBindings"] == {
        f"{port}/tcp": [{"HostIp": "127.0.0.1", "HostPort": port}]
    }
    assert f"KAFKA_ADVERTISED_LISTENERS=PLAINTEXT://{address}" in created["Env"]
