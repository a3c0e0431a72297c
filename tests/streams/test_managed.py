"""A broker like a hosted one: it takes 8 MiB at a time, and gives each user only some rights."""

import json

import pytest
from kafka.admin import ACL, ACLOperation, ACLPermissionType, ResourcePattern, ResourceType
from kafka.admin import ACLResourcePatternType as Pattern

from streams.kafka.records import End
from streams.kafka.topics import RETENTION, configurations
from streams.programs import Broker
from tests.streams.feeds import applied, post
from tests.streams.fixtures import require_java
from tests.streams.rig import PATIENCE, Rig, assert_same, eventually

pytestmark = pytest.mark.broker

PERMITTED = {
    "cleanup.policy",
    "max.message.bytes",
    "message.timestamp.type",
    "retention.bytes",
    "retention.ms",
}
"""The settings that both Confluent Cloud and MSK Serverless let a topic have, by their docs."""
EVERYDAY = "CREATE", "READ", "WRITE", "DESCRIBE_CONFIGS"


def login(user):
    return {"TAGREUSE_SASL_USERNAME": user, "TAGREUSE_SASL_PASSWORD": "secret"}


@pytest.fixture(scope="module")
def managed(tmp_path_factory):
    require_java()
    overrides = {
        "listener.security.protocol.map": "CLIENTS:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT",
        "sasl.enabled.mechanisms": "PLAIN",
        "sasl.mechanism.inter.broker.protocol": "PLAIN",
        "listener.name.clients.plain.sasl.jaas.config": (
            "org.apache.kafka.common.security.plain.PlainLoginModule required "
            'username="root" password="secret" user_root="secret" user_ada="secret";'
        ),
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:root;User:ANONYMOUS",
        "socket.request.max.bytes": 8 << 20,
    }
    options = [f"--override={name}={value}" for name, value in overrides.items()]
    with Broker(tmp_path_factory.mktemp("managed"), None, *options) as broker:
        broker.wait()
        yield broker


@pytest.fixture
def rig(managed, tmp_path):
    with Rig(managed.address, tmp_path, **login("root")) as rig:
        yield rig
        print(rig.logs())


def allow(rig, kind, *rights):
    pattern = ResourcePattern(ResourceType[kind], rig.cluster.prefix, Pattern.PREFIXED)
    with rig.admin() as admin:
        for right in rights:
            acl = ACL("User:ada", "*", ACLOperation[right], ACLPermissionType.ALLOW, pattern)
            assert not admin.create_acls([acl])["failed"]
            eventually(lambda acl=acl: admin.describe_acls(acl)[0])


def test_each_missing_right_is_named(rig):
    def refusal(*command):
        return rig.run(*command, fails=True, **login("ada"))

    assert "lacks the Describe or Create right on the topic" in refusal("runs")
    allow(rig, "TOPIC", "CREATE", "READ", "WRITE")
    assert "lacks the DescribeConfigs right on the topic" in refusal("runs")
    allow(rig, "TOPIC", "DESCRIBE_CONFIGS")
    allow(rig, "GROUP", "DESCRIBE")
    worker = rig.worker(**login("ada"))
    assert worker.process.wait(PATIENCE) == 1
    assert "lacks the Read right on the group" in worker.output
    assert "Traceback" not in worker.output
    assert "lacks the AlterConfigs right on the topic" in refusal("purge", "--kafka")
    allow(rig, "TOPIC", "ALTER_CONFIGS")
    assert "lacks the Delete right on the topic" in refusal("purge", "--kafka")


def test_a_state_of_over_8_mib_is_purged_but_not_beside_a_worker_that_one_cannot_see(rig):
    allow(rig, "TOPIC", *EVERYDAY)
    rig.run("runs", **login("ada"))
    with rig.admin() as admin:
        for own in configurations(admin, map(rig.cluster.topic, RETENTION), "modified").values():
            assert set(own) - {"min.insync.replicas"} <= PERMITTED
            assert int(own["max.message.bytes"]) <= 8 << 20
    posts = [post(number, resource=f"{number:016000}") for number in range(600)]
    rig.send("app", posts)

    allow(rig, "TOPIC", "ALTER_CONFIGS", "DELETE")
    worker = rig.worker().wait()
    refusal = rig.run("purge", "--kafka", fails=True, **login("ada"))
    assert "lacks the Describe right on the group" in refusal
    assert worker.stop() == 0

    allow(rig, "GROUP", "READ")
    rig.run("purge", "--kafka", **login("ada"))
    assert sum(len(record.value) for record in rig.records("log")) > 9_000_000
    rig.send("app", [post(600), End()])
    rig.worker(**login("ada"))
    assert_same(rig.watch("app"), applied([*posts, post(600)]))


def test_a_post_that_no_record_has_room_for_is_named(rig, tmp_path):
    tags = [f"{number}" + "\U0001f600" * 990 for number in range(2000)]
    wide = {"user": "u", "resource": "r", "tags": tags, "time": 2}
    (data := tmp_path / "posts.jsonl").write_bytes(
        post(1) + b"\n" + json.dumps(wide, ensure_ascii=False).encode()
    )
    refusal = rig.run("replay", data, "--run=wide", "--protocol=all", fails=True)
    assert "Post 2 of the stream takes" in refusal
