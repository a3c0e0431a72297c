"""The routes, on both backends."""

import json
from urllib.parse import quote

import pytest

from streams.web.errors import MAX_URL_BYTES
from streams.web.routes import MAX_BODY_BYTES, MAX_CHANGES
from tagreuse.recommender import Recommender
from tests.web.service import tagreuse

POST = {"user": "ada", "resource": "a", "tags": ["Python"]}


def test_the_first_post_creates_a_run(api):
    assert api.request("GET", "suggest").status_code == 404
    assert api.request("DELETE", "users/ada").status_code == 404
    api.post("ada", "https://example.org/?a=1&b", "Python", "kafka", time="2024-01-01T12:00:00Z")
    answer = api.get("suggest", user="ada", prefix="THO", resource="", k="", time="").json()
    (suggestion,) = answer["suggestions"]
    assert suggestion["tag"] == "Python"
    assert suggestion["score"] > 0
    assert suggestion["reasons"]
    assert api.tags(user="ada", given=["python", "other"], time=1.8e9) == ["kafka"]
    listed = {it["run"]: it for it in api.get("/runs").json()["runs"]}
    assert (listed[api.run]["status"], listed[api.run]["position"]) == ("live", 1)


def test_a_request_that_creates_a_run_is_taken_whole(api):
    api.change("POST", "posts", json=[{"kind": "erase", "user": "ada"}, POST])
    assert api.tags(user="ada") == ["Python"]
    assert not api.get("metrics").json().get("rejected")


def test_edit_delete_rename_and_erase(api):
    user = "a/b {c}?%41 é"
    api.post(user, "r&1", "pyhton", "js")
    api.post(user, "r&1", "python", "js")
    api.post(user, "r2", "ecmascript")
    api.change("POST", "rename", json={"user": user, "tags": ["js", "ECMAScript"], "to": "JS"})
    assert sorted(api.tags(user=user)) == ["JS", "python"]
    assert api.request("DELETE", "posts", params={"user": user, "resource": "r&1"}).ok
    assert api.request("DELETE", "users/nobody").ok
    assert api.tags(user=user) == ["JS"]
    assert api.request("DELETE", f"users/{quote(user, safe='')}").ok
    assert api.tags(user=user) == []  # With no waiting, even through Kafka.


def test_batches_are_scored_as_in_python(api):
    posts = [
        {"user": f"u{n % 7}", "resource": f"r{n % 31}", "tags": [f"t{n % 5}", "x"], "time": n}
        for n in range(200)
    ]
    api.change("POST", "posts", json=posts[:120])
    api.change("POST", "posts", data="\r\n".join(map(json.dumps, posts[120:])))
    tagger = Recommender()
    tagger.apply(posts)
    report = api.get("metrics").json()
    assert report["scored"] == 200
    assert report["results"] == tagger.metrics()["results"]
    assert api.tags(user="u1", time=300) == [it.tag for it in tagger.suggest("u1", time=300)]

    points = api.get("curve").json()["points"]
    assert [it["scored"] for it in points] == list(range(4, 201, 4))
    assert points[-1]["results"]["bll"]["f1@5"] == report["results"]["bll"]["f1@5"]


def test_a_repeated_id_counts_once(api):
    api.change("POST", "posts", json=POST | {"id": "1"})
    api.post("ada", "a", "edited")
    api.change("POST", "posts", json=POST | {"id": "1"})
    assert api.tags(user="ada") == ["edited"]


BAD = [
    ("POST", "posts", {"data": ""}, 400, "empty"),
    ("POST", "posts", {"data": "{"}, 400, "not JSON"),
    ("POST", "posts", {"data": "[" * 10**5}, 400, "not JSON"),
    ("POST", "posts", {"data": b'{"user": "\xff"}'}, 400, "JSON"),
    ("POST", "posts", {"json": POST | {"tags": "python"}}, 400, "$.tags"),
    ("POST", "posts", {"json": POST | {"privat": True}}, 400, "privat"),
    ("POST", "posts", {"json": POST | {"time": 1.7e12}}, 400, "milliseconds"),
    ("POST", "posts", {"json": [POST | {"resource": "b"}, {"user": "x"}]}, 400, "change 2"),
    ("POST", "posts", {"json": [0] * (MAX_CHANGES + 1)}, 413, "20,000"),
    ("POST", "posts", {"data": " " * (MAX_BODY_BYTES + 1)}, 413, "bytes"),
    ("POST", "/runs/..%2Fescape/posts", {"json": POST}, 400, "can't name a run"),
    ("POST", "rename", {"json": {"user": "ada", "tags": ["python"]}}, 400, "`to`"),
    ("DELETE", "posts?user=ada", {}, 400, "`resource`"),
    ("GET", "posts?user=", {}, 400, "$.user"),
    ("GET", "suggest?k=many", {}, 400, "$.k"),
    ("GET", "suggest?k=101", {}, 400, "100"),
    ("GET", "suggest?time=inf", {}, 400, "$.time"),
    ("GET", "suggest?usr=ada", {}, 400, "usr"),
    ("GET", "suggest?user=a&user=b", {}, 400, "twice"),
    ("GET", "suggest?algorithm=nothing", {}, 400, "unknown algorithm"),
    ("PUT", "posts", {}, 405, "Not Allowed"),
    ("GET", "/table/", {}, 404, "openapi.json"),
    ("GET", "/router/", {}, 404, "openapi.json"),
]


def test_bad_requests_name_their_cause_and_change_nothing(api):
    api.change("POST", "posts", json=POST)
    for method, path, options, status, cause in BAD:
        response = api.request(method, path, **options)
        assert (response.status_code, cause in response.json()["error"]) == (status, True), (
            path,
            response.text,
        )
    assert api.request("GET", "suggest?title=" + "x" * MAX_URL_BYTES).status_code == 400
    assert len(api.get("posts").text.splitlines()) == 1


def test_health_and_prometheus(api):
    api.change("POST", "posts", json=POST)
    assert api.run in api.get("/health").json()["runs"]
    metrics = api.get("/metrics").text
    assert f'tagreuse_state_bytes{{run="{api.run}"' in metrics
    assert "tagreuse_checkpoint_seconds_count" in metrics


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://example.org"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"},
        {"Host": "example.org", "Origin": "http://example.org"},
        {"Host": "127.0.0.1.example.org"},
    ],
)
def test_other_origins_and_host_names_are_refused(api, headers):
    assert api.request("POST", "posts", headers, json=POST).status_code == 403
    assert api.request("GET", "/runs", headers).status_code == 403
    assert api.request("GET", "/runs", {"Origin": api.url}).status_code == 200


def test_backup_and_export_while_it_serves(api, tmp_path):
    posts = [
        {"user": "ada", "resource": "a", "tags": ["Python", 'é,\n"'], "time": 1, "title": "A"},
        {"user": "bob", "resource": "a", "tags": ["diary"], "time": 2.5, "private": True},
    ]
    api.change("POST", "posts", json=[*posts, POST | {"user": "gone-user", "tags": ["gone-tag"]}])
    api.change("DELETE", "users/gone-user")
    source = "--url", api.url, "--run", api.run
    tagreuse("export", *source, "--out", tmp_path / "posts.jsonl")
    assert list(map(json.loads, (tmp_path / "posts.jsonl").read_text().splitlines())) == posts
    assert json.loads(api.get("posts", user="bob").text) == posts[1]

    api.change("DELETE", "users/ada")  # She comes back, and so is to be restored.
    api.change("POST", "posts", json=posts[0])
    assert "2 posts" in tagreuse("backup", *source, "--out", tmp_path / "run.backup")
    assert b"gone-" not in (tmp_path / "run.backup").read_bytes()
    api.change("DELETE", "users/bob")
    restore = "restore", tmp_path / "run.backup", "--state", tmp_path / "state"
    assert "erased since the backup: 1." in tagreuse(*restore, **api.environment)
    with Recommender(tmp_path / "state" / "default") as restored:
        assert restored.suggest("bob") == []
        assert [it.tag for it in restored.suggest("ada", time=9)] == api.tags(user="ada", time=9)


def test_openapi_describes_routes_that_exist(embedded):
    embedded.change("POST", "posts", json=POST)
    document = embedded.get("/openapi.json").json()
    suggest = document["paths"]["/runs/{run}/suggest"]["get"]
    assert {it["name"] for it in suggest["parameters"]} >= {"run", "prefix", "given", "k", "time"}
    for reference in json.dumps(document).split('"#/components/schemas/')[1:]:
        assert reference.partition('"')[0] in document["components"]["schemas"]
    for path, operations in document["paths"].items():
        for method in operations:
            response = embedded.request(method, path.format(run=embedded.run, user="nobody"))
            assert response.status_code in (200, 400), (method, path)


def test_the_answer_says_what_was_passed_over(api):
    def send(*changes):
        return api.request("POST", "posts", json=changes).json()

    assert send(POST | {"time": 1.7e9, "private": True, "id": 1}) == {"accepted": 1}
    others = [POST | {"resource": f"r{number}", "time": 5} for number in range(70)]
    old_export = POST | {"tags": ["old"], "time": 1.6e9, "private": False}
    assert send(POST | {"id": 1}, *others, old_export) == {
        "accepted": 72,
        "passed_over": [{"change": 1, "reason": "repeat"}, {"change": 72, "reason": "older"}],
    }
    assert send(POST | {"tags": ["edited"], "id": 2}) == {"accepted": 1}
    last = json.loads(api.get("posts").text.splitlines()[-1])
    assert (last["tags"], last["private"]) == (["edited"], True)


@pytest.mark.parametrize("options", [[], ["--protocol=paper"]])
def test_what_convert_writes_is_accepted_and_stays_labelled(api, tmp_path, options):
    tagreuse("convert", "sim:demo:scale=0.01", "--out", tmp_path / "posts.jsonl", *options)
    for path in tmp_path.glob("*.jsonl"):
        api.change("POST", "posts", data=path.read_bytes())
    assert api.get("metrics").json()["simulated"]
    assert all(json.loads(line)["simulated"] for line in api.get("posts").iter_lines())


def test_the_fields_of_a_dataset_are_ignored(api):
    api.change("POST", "posts", json=POST | {"held_out": True, "last_row_time": 5, "private": None})
    assert api.tags(user="ada") == ["Python"]
