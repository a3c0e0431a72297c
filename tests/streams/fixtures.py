"""A real broker: the one in TAGREUSE_BROKER, else a container, else `tagreuse broker`."""

import os
import shutil
from contextlib import ExitStack, contextmanager

import pytest

from streams.broker import KAFKA_VERSION, ONE_NODE
from streams.exclusive import free_port
from streams.programs import Broker
from tests.streams.rig import Rig, eventually
from tests.support import unavailable


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    """Its host:port."""
    if address := os.environ.get("TAGREUSE_BROKER"):
        yield address
    elif docker_runs():
        with container_broker() as address:
            yield address
    else:
        require_java()
        with Broker(tmp_path_factory.mktemp("broker")) as local:
            local.wait()
            yield local.address


@pytest.fixture
def rig(broker, tmp_path):
    with Rig(broker, tmp_path) as rig:
        yield rig
        print(rig.logs())  # Shown if the test failed.


def require_java():
    if not (shutil.which("java") and shutil.which("mvn")):
        unavailable("a broker takes TAGREUSE_BROKER, Docker, or Java and Maven")


@contextmanager
def three_brokers(folder, **settings):
    """A cluster, as its brokers by their ids."""
    require_java()
    ports = {node: (free_port(), free_port()) for node in (1, 2, 3)}
    voters = ",".join(f"{node}@127.0.0.1:{port}" for node, (_, port) in ports.items())
    with ExitStack() as stack:
        brokers = {}
        for node, (port, controller) in ports.items():
            overrides = settings | {
                "cluster.id": "dGFncmV1c2UtY2x1c3Rlcg",
                "node.id": node,
                "listeners": f"CLIENTS://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller}",
                "controller.quorum.voters": voters,
                "offsets.topic.replication.factor": 3,
            }
            options = [f"--override={name}={value}" for name, value in overrides.items()]
            brokers[node] = stack.enter_context(Broker(folder / f"broker{node}", port, *options))
        for broker in brokers.values():
            broker.wait()
        yield brokers


def docker_runs():
    import docker

    try:
        return docker.from_env(timeout=5).ping()
    except docker.errors.DockerException, OSError:
        return False


@contextmanager
def container_broker():
    from testcontainers.core.container import DockerContainer

    port = free_port()  # Kafka must advertise its address before it starts.
    settings = ONE_NODE | {
        "listeners": f"PLAINTEXT://:{port},CONTROLLER://localhost:9093",
        "advertised.listeners": f"PLAINTEXT://127.0.0.1:{port}",
        "controller.quorum.voters": "1@localhost:9093",
    }
    container = DockerContainer(f"apache/kafka:{KAFKA_VERSION}")
    # `with_bind_ports` takes no address, and would publish an open broker to the whole network.
    container.ports[str(port)] = "127.0.0.1", port
    for key, value in settings.items():
        container.with_env("KAFKA_" + key.upper().replace(".", "_"), value)
    with container:
        eventually(lambda: b"Kafka Server started" in b"".join(container.get_logs()))
        yield f"127.0.0.1:{port}"
