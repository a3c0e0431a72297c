"""Texts, vectors and sentence models, through each interface."""

import json
import shutil

import numpy as np
import pytest

from tagreuse import Recommender, TagreuseError
from tagreuse_state.content.sentences import load_model
from tagreuse_state.limits import MAX_TEXT_LENGTH
from tests.support import traces, unavailable
from tests.web.service import Client, Service, tagreuse

MODEL = "Xenova/all-MiniLM-L6-v2"
POSTS = [
    {"user": "ann", "resource": f"r{time}", "tags": [tag], "time": time, "title": title}
    for time, (tag, title) in enumerate(
        [
            ("dogs", "Teaching a puppy to sit"),
            ("astronomy", "Rings of Saturn photographed"),
            ("cooking", "Onion soup in one pot"),
            ("money", "Paying off a mortgage"),
        ]
    )
]
QUESTION = {"user": "ann", "text": "Which telescope shows distant galaxies?", "time": 9}


@pytest.fixture(scope="module")
def model():
    try:
        load_model(MODEL)
    except TagreuseError as error:
        unavailable(str(error))
    return MODEL


def test_a_cached_model_loads_without_a_progress_bar(model, capfd):
    load_model.__wrapped__(model)
    assert "Fetching" not in capfd.readouterr().err


def asked(client, question):
    response = client.request("POST", "suggest", json=question)
    assert response.status_code == 200, response.text
    return response.json()


def test_text_and_vector_travel_and_are_exported(api):
    api.post("ann", "a", "baking", text="Flour and 酵母", time=1)
    api.post("ann", "b", "red", vector=[0.5, -0.25, 0], time=2)
    api.post("ann", "c", "other", vector=[0, 1, 1], time=3)
    questions = [{"text": "酵母 " + "字" * 16_000}, {"vector": [9, -4, 0.1]}]
    answers = asked(api, [{"user": "ann"} | it for it in questions])
    assert [it["suggestions"][0]["tag"] for it in answers] == ["baking", "red"]
    assert api.tags(user="ann", text="flour")[0] == "baking"
    exported = list(map(json.loads, api.get("posts").text.splitlines()))
    assert (exported[0]["text"], exported[1]["vector"]) == ("Flour and 酵母", [127, -64, 0])


@pytest.mark.parametrize("path", ["posts", "suggest"])
@pytest.mark.parametrize(
    "field",
    [
        {"text": "x" * (MAX_TEXT_LENGTH + 1)},
        {"vector": [1] * 4097},
        {"vector": ["a"]},
        {"vector": [1e99]},
    ],
)
def test_content_beyond_the_limits_is_refused(embedded, path, field):
    post = {"resource": "r", "tags": ["a"]} if path == "posts" else {}
    response = embedded.request("POST", path, json={"user": "ann"} | post | field)
    assert response.status_code == 400
    assert f"$.{next(iter(field))}" in response.json()["error"]


def test_an_erased_text_and_vector_leave_the_disk(tmp_path):
    vector = np.arange(100, 128)
    secrets = {b"my secret illness", vector.astype("i1").tobytes()}
    with Recommender(tmp_path / "run") as tagger:
        tagger.learn("ann", "r", ["a"], text="my secret illness", vector=vector)
        tagger.learn("bob", "r", ["a"], text="fine")
        tagger.erase("ann")
    assert traces(tmp_path, secrets) == secrets
    tagreuse("purge", "--state", tmp_path)
    assert not traces(tmp_path, secrets)


def test_a_model_finds_a_tag_that_shares_no_word_and_stays_with_its_run(model, tmp_path):
    plain = Recommender()
    plain.apply(POSTS)
    assert plain.suggest(**QUESTION)[0].tag != "astronomy"
    with Recommender(tmp_path / "run", model=model) as tagger:
        tagger.apply(POSTS)
        answer = tagger.suggest(**QUESTION)
        tagger.export(tmp_path / "posts.jsonl")
    assert (answer[0].tag, answer[0].reasons[0]) == ("astronomy", "meaning")
    with Recommender(tmp_path / "run") as reopened:
        assert reopened.suggest(**QUESTION) == answer
    rebuilt = Recommender(model=model)
    rebuilt.learn_from(tmp_path / "posts.jsonl")
    assert rebuilt.suggest(**QUESTION) == answer


def test_typing_and_then_posting_embed_a_text_once(model):
    tagger, remembered = Recommender(model=model), load_model(model).vector.cache_info
    tagger.apply(POSTS)
    before = remembered().misses
    for prefix in "", "d", "do":
        tagger.suggest("ann", "new", text="Only embedded once", prefix=prefix)
    tagger.learn("ann", "new", ["dogs"], text="Only embedded once")
    assert remembered().misses == before + 1


@pytest.fixture
def model_folder(model, tmp_path):
    from huggingface_hub import snapshot_download

    files = ["onnx/model.onnx", "tokenizer.json"]
    return shutil.copytree(snapshot_download(model, allow_patterns=files), tmp_path / "model")


def expected(model):
    tagger = Recommender(model=model)
    tagger.apply(POSTS)
    return [(it.tag, it.score) for it in tagger.suggest(**QUESTION)], tagger.metrics()["results"]


def answered(client):
    suggestions = asked(client, QUESTION)["suggestions"]
    return [(it["tag"], it["score"]) for it in suggestions], client.get("metrics").json()["results"]


def test_serve_takes_a_model_from_a_folder(model, model_folder, tmp_path):
    with Service(tmp_path / "state", "--model", model_folder) as service:
        client = Client(service.url)
        client.change("POST", "posts", json=POSTS)
        assert answered(client) == expected(model)


@pytest.mark.broker
def test_workers_embed_live_posts_once_for_all_shards(model, worker):
    client = Client(worker.url, at_once=False)
    tagreuse("runs", "create", client.run, "--model", model, "--shards", 2, **worker.environment)
    client.change("POST", "posts", json=POSTS)
    assert answered(client) == expected(model)


@pytest.mark.broker
def test_a_replay_with_a_model_equals_an_evaluation(model, worker, tmp_path):
    (file := tmp_path / "posts.json").write_text(json.dumps(POSTS))
    client, options = Client(worker.url), [file, "--protocol", "all", "--model", model]
    tagreuse("replay", *options, "--run", client.run, **worker.environment)
    replayed = json.loads(tagreuse("watch", client.run, "--json", **worker.environment))
    assert replayed["results"] == json.loads(tagreuse("evaluate", *options, "--json"))["results"]
    assert answered(client)[0] == expected(model)[0]


def test_a_model_that_cannot_serve_is_named_before_anything_is_made(tmp_path):
    (tmp_path / "empty").mkdir()
    with pytest.raises(TagreuseError, match=r"has no onnx/model\.onnx"):
        Recommender(tmp_path / "run", model=tmp_path / "empty")
    with pytest.raises(TagreuseError, match="adaptive"):
        Recommender(algorithms="bll", model=MODEL)
    assert not (tmp_path / "run").exists()
