"""A one-node Apache Kafka on loopback, which needs only Java and Maven."""

import base64
import json
import logging
import os
import shutil
import subprocess
import tempfile
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import NoReturn

import platformdirs

from streams.exclusive import check_port, claim_folder, free_port
from tagreuse_state.errors import TagreuseError

log = logging.getLogger("tagreuse")

KAFKA_VERSION = "4.4.0"
ARTIFACTS = [
    ("org.apache.kafka", "kafka_2.13", KAFKA_VERSION),
    ("org.apache.kafka", "kafka-tools", KAFKA_VERSION),
    ("org.slf4j", "slf4j-simple", "1.7.36"),
]
JVM_OPTIONS = [
    "-Xmx512m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",  # The broker copies bytes; the optimising compiler only costs CPU.
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=error",
    "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",  # Says when it has started.
]
ONE_NODE = {
    "process.roles": "broker,controller",
    "node.id": "1",
    "controller.listener.names": "CONTROLLER",
    "auto.create.topics.enable": "false",
    "offsets.topic.num.partitions": "1",
    "offsets.topic.replication.factor": "1",
    "transaction.state.log.num.partitions": "1",
    "transaction.state.log.replication.factor": "1",
    "transaction.state.log.min.isr": "1",
    "group.initial.rebalance.delay.ms": "0",
    "log.cleaner.dedupe.buffer.size": str(16 << 20),
    # What a purge cuts off leaves the disk in seconds rather than minutes.
    "log.initial.task.delay.ms": "1000",
    "log.retention.check.interval.ms": "2000",
    "log.segment.delete.delay.ms": "1000",
    # After kill -9 the broker waits out its own earlier session.
    "broker.session.timeout.ms": "5000",
    "broker.heartbeat.interval.ms": "500",
}


def become_broker(port: int, folder: Path, overrides: Mapping[str, str]) -> NoReturn:
    """Replace this process with the broker, so that signals reach it and nothing outlives it."""
    data = folder.resolve() / "data"
    if "," in str(data):
        raise TagreuseError(f"Kafka would split {data} at its comma. Choose another --data-dir.")
    claim_folder(folder, "broker", "--data-dir DIR")
    check_port("127.0.0.1", port, "--port")
    controller = f"127.0.0.1:{free_port()}"
    settings = {
        **ONE_NODE,
        "listeners": f"CLIENTS://127.0.0.1:{port},CONTROLLER://{controller}",
        "listener.security.protocol.map": "CLIENTS:PLAINTEXT,CONTROLLER:PLAINTEXT",
        "inter.broker.listener.name": "CLIENTS",
        "controller.quorum.voters": f"1@{controller}",
        "log.dir": str(data),
        **overrides,
    }
    new_id = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
    cluster_id = settings.pop("cluster.id", new_id)  # The nodes of one cluster must share it.
    properties = folder / "server.properties"
    # A properties file is not UTF-8, but it shares JSON's escapes.
    properties.write_text("".join(f"{k}={json.dumps(v)[1:-1]}\n" for k, v in settings.items()))
    if not (data / "meta.properties").exists():
        arguments = ["format", f"--cluster-id={cluster_id}", f"--config={properties}"]
        _run(java("kafka.tools.StorageTool", *arguments), "Kafka (which needs Java 25)")
    log.info("Starting Kafka on 127.0.0.1:%d, with its data in %s. Ctrl-C stops it.", port, folder)
    command = java("kafka.Kafka", str(properties))
    os.execv(command[0], command)


def java(main_class: str, *arguments: str) -> list[str]:
    """The command that runs the broker or one of Kafka's own tools."""
    program = _find("java", "Java 25")
    return [program, *JVM_OPTIONS, "-cp", str(_jars() / "*"), main_class, *arguments]


def _jars() -> Path:
    jars = platformdirs.user_cache_path("tagreuse", ensure_exists=True) / f"kafka-{KAFKA_VERSION}"
    if jars.is_dir():
        return jars
    maven = _find("mvn", "Maven")
    log.info("Fetching Apache Kafka %s with Maven, once, into %s", KAFKA_VERSION, jars)
    dependencies = "".join(
        f"<dependency><groupId>{group}</groupId><artifactId>{name}</artifactId>"
        f"<version>{version}</version></dependency>"
        for group, name, version in ARTIFACTS
    )
    with tempfile.TemporaryDirectory(dir=jars.parent) as scratch:
        pom = Path(scratch, "pom.xml")
        pom.write_text(
            "<project><modelVersion>4.0.0</modelVersion><groupId>tagreuse</groupId>"
            "<artifactId>broker</artifactId><version>1</version>"
            f"<dependencies>{dependencies}</dependencies></project>"
        )
        goal = ["dependency:copy-dependencies", "-DincludeScope=runtime"]
        _run([maven, "--batch-mode", "--quiet", "--file", str(pom), *goal], "Maven")
        if not jars.is_dir():  # Another broker may have fetched them meanwhile.
            Path(scratch, "target", "dependency").rename(jars)
    return jars


def _find(program: str, name: str) -> str:
    path = shutil.which(program)
    if path is None:
        raise TagreuseError(f"The local broker needs {name}, but `{program}` is not on the PATH")
    return path


def _run(command: list[str], name: str) -> None:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        output = (done.stdout + done.stderr).strip().splitlines()
        raise TagreuseError("\n".join([f"{name} failed:", *output[:5]]))
