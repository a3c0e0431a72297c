"""Reaching a broker: its absence, its topics, TLS and SASL."""

import shutil
import subprocess

import pytest

from streams.exclusive import claim_folder, free_port
from streams.kafka.cluster import Cluster
from streams.programs import Broker
from tagreuse_state.errors import TagreuseError
from tests.streams.fixtures import require_java
from tests.streams.rig import Rig, assert_same, evaluate, eventually
from tests.support import unavailable

SMALL = "sim:demo:scale=0.1"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("BROKER", "localhost"),
        ("BROKER", "kafka://localhost:9092"),
        ("BROKER", "localhost:99999"),
        ("PREFIX", "../x"),
        ("REPLICATION", "many"),
        ("TLS", "maybe"),
        ("TLS_CA", "missing.pem"),
        ("SASL_USERNAME", "without a password"),
        ("SASL_MECHANISM", "ROT13"),
    ],
)
def test_a_bad_setting_is_named(name, value):
    with pytest.raises(TagreuseError, match=f"TAGREUSE_{name}"):
        Cluster.from_environment({f"TAGREUSE_{name}": value})


def test_an_unreachable_broker_is_named(tmp_path):
    address = f"127.0.0.1:{free_port()}"
    with Rig(address, tmp_path) as rig:
        programs = [rig.worker(), rig.start("replay", SMALL, "--run=a"), rig.start("watch", "a")]
        for program in programs:
            assert program.process.wait(120) == 1
            assert f"Can't connect to Kafka at {address}" in program.output
            assert "Traceback" not in program.output


@pytest.mark.broker
@pytest.mark.parametrize(
    ("role", "topic", "cause"),
    [
        ("log", {"configs": {"retention.ms": "60000"}}, "retention.ms is 60000"),
        ("posts", {"num_partitions": 2}, "has 2 partitions"),
    ],
)
def test_topics_that_would_lose_or_reorder_posts_are_refused(rig, role, topic, cause):
    with rig.admin() as admin:
        admin.create_topics({rig.cluster.topic(role): topic}, wait_for_metadata=True)
    worker = rig.worker()
    assert cause in rig.run("replay", SMALL, "--run=a", fails=True)
    assert worker.process.wait(120) == 1
    assert cause in worker.output


@pytest.mark.broker
def test_a_topic_made_by_hand_is_given_the_settings_that_it_lacks(rig):
    with rig.admin() as admin:
        topic = {"num_partitions": 1, "configs": {"retention.ms": "-1"}}
        admin.create_topics({rig.cluster.topic("posts"): topic}, wait_for_metadata=True)
    rig.run("replay", SMALL, "--run=a")
    assert rig.records("posts")[-1].timestamp_type == 1  # The broker's clock.


@pytest.mark.broker
def test_the_replication_factor_reaches_the_broker(rig):
    assert "replication factor" in rig.run("runs", fails=True, TAGREUSE_REPLICATION="99")


@pytest.mark.broker
def test_tls_and_sasl(tmp_path):
    require_java()
    if not shutil.which("openssl"):
        unavailable("openssl is not installed")
    key, certificate, both = (tmp_path / f"{name}.pem" for name in ("key", "certificate", "both"))
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test"
    request += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True)
    both.write_text(key.read_text() + certificate.read_text())
    login = "org.apache.kafka.common.security.plain.PlainLoginModule required"
    overrides = {
        "listener.security.protocol.map": "CLIENTS:SASL_SSL,CONTROLLER:PLAINTEXT",
        "sasl.enabled.mechanisms": "PLAIN",
        "sasl.mechanism.inter.broker.protocol": "PLAIN",
        "listener.name.clients.plain.sasl.jaas.config": (
            f'{login} username="ada" password="secret" user_ada="secret";'
        ),
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": both,
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": certificate,
    }
    secure = {
        "TAGREUSE_TLS_CA": str(certificate),
        "TAGREUSE_SASL_USERNAME": "ada",
        "TAGREUSE_SASL_PASSWORD": "secret",
    }
    options = [f"--override={name}={value}" for name, value in overrides.items()]
    with Broker(tmp_path / "broker", None, *options) as broker:
        broker.wait()
        with Rig(broker.address, tmp_path, **secure) as rig:
            eventually(lambda: rig.start("runs").process.wait() == 0)  # Cold TLS is slow.
            worker = rig.worker()
            refused = rig.run("runs", fails=True, TAGREUSE_SASL_PASSWORD="wrong")
            assert "TAGREUSE_SASL" in refused
            untrusted = rig.run("runs", fails=True, TAGREUSE_TLS_CA="", TAGREUSE_TLS="1")
            assert "certificate verify failed" in untrusted
            rig.run("replay", SMALL, "--run=a")
            assert_same(rig.watch("a"), evaluate(SMALL))
            assert "secret" not in worker.output


def test_a_second_broker_names_the_clash(tmp_path):
    claim_folder(tmp_path / "taken", "broker", "")
    with Broker(tmp_path / "taken") as second:
        assert second.process.wait(60) == 1
        assert "--data-dir" in second.output


def test_a_broker_refuses_a_folder_that_kafka_would_take_for_two(tmp_path):
    with Broker(tmp_path / f"one,{tmp_path}" / "two") as broker:
        eventually(lambda: broker.process.poll() or "started" in broker.output)
        assert "comma" in broker.output
