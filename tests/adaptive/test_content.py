"""Texts, addresses and vectors."""

import random

import numpy as np
import pytest

import tagreuse
from tagreuse_state.changes import DeletePost, EraseUser, Post, RenameTags
from tagreuse_state.posts import Posts
from tagreuse_state.storage.store import Note, Store
from tests.adaptive.helpers import ask, best, crowd, engine_after


def with_crowd(*posts, algorithm="adaptive"):
    return engine_after([*crowd(40), *posts], algorithm)


def test_a_text_and_an_address_name_tags():
    engine = with_crowd(*(Post("ann", tag, [tag], 5e3) for tag in ("sour-dough", "kayaks")))
    found = ask(engine, "new", "", "Help", text="My sourdough is flat.")
    assert next(iter(found)) == "sour-dough"
    assert found["sour-dough"][1] & {"text", "title", "address"} == {"text"}
    found = ask(engine, "new", "HTTPS://www.example.org/the%20kayak.html")
    assert next(iter(found)) == "kayaks"
    assert found["kayaks"][1] & {"text", "title", "address"} == {"address"}


def test_a_hashtag_gives_nothing_away_and_stray_words_are_no_mention():
    engine = with_crowd(Post("ann", "r", ["owl", "new york", "notable"], 5e3))
    assert ask(engine, "new", title="Look #owl", text="(#owl)") == ask(engine, "new", title="Look")
    found = ask(engine, "ann", title="York has a new mayor", text="I was not able to go")
    assert not (found["new york"][1] | found["notable"][1]) & {"title", "text"}


LIKENESSES = {
    "text": ({"text": "yeast and flour"}, {"text": "which flour, how much yeast?"}),
    "address": (
        {"resource": "https://www.bakers.example/1"},
        {"resource": "http://bakers.example"},
    ),
    "meaning": ({"vector": [1.0, 0.0, 0.2]}, {"vector": [50.0, 3.0, 9.0]}),
}


def bakers(fields, users, **more):
    return [
        Post(**{"resource": "r"} | fields | more, user=user, tags=["t30"], time=5e3)
        for user in users
    ]


@pytest.mark.parametrize("kind", LIKENESSES)
def test_a_post_gets_the_tags_of_those_like_it(kind):
    posted, asked = LIKENESSES[kind]
    posts = bakers(posted, "abc")
    found = ask(with_crowd(*posts), "new", **asked, min_people=3)
    assert next(iter(found)) == "t30"
    assert "similar" in found["t30"][1]
    blind = with_crowd(*posts, algorithm=f"adaptive:{kind}=0")
    assert ask(blind, "new", **asked) == ask(blind, "new")


@pytest.mark.parametrize("kind", LIKENESSES)
@pytest.mark.parametrize("hidden", [{"users": "ab"}, {"users": "abc", "private": True}])
def test_content_of_too_few_people_leads_only_them_to_their_tags(kind, hidden):
    posted, asked = LIKENESSES[kind]
    shared = [Post(user, f"plain {user}", ["t30"], 1.0) for user in "xyz"]
    engine = with_crowd(*shared, *bakers(posted, **hidden))
    unrelated = {"text": "never seen", "resource": "http://other.example", "vector": [0.0, 1, 0]}
    other = {name: unrelated[name] for name in asked}
    if kind == "text":
        other["text"] += " words all five"
    assert ask(engine, "new", **asked, min_people=3) == ask(engine, "new", **other, min_people=3)
    assert best(engine, "a", **asked, min_people=3) == "t30"


def test_a_copied_text_does_not_single_out_its_post():
    words = ["divorce", "lawyer", "custody"]
    others = [
        Post(f"{word}{n}", f"{word}{n}", [f"t{n}"], 5e3, text=f"{word} and more")
        for word in words
        for n in range(4)
    ]
    engine = with_crowd(*others, Post("ann", "r", ["t9"], 5e3, text=" ".join(words)))
    assert "similar" in ask(engine, "bob", text=" ".join(words))["t9"][1]
    found = ask(engine, "bob", text=" ".join(words), min_people=3)
    assert "similar" not in found.get("t9", (0, ()))[1]


def changes(draw, count):
    for time in range(count):
        user, resource = (
            f"u{draw.randrange(6)}",
            f"http://h{draw.randrange(3)}.org/{draw.randrange(25)}",
        )
        words = [f"t{int(draw.expovariate(0.2))}" for _ in range(12)]
        post = Post(
            user, resource, words[:3], time, words[3], draw.choice([None, None, True, False])
        )
        post.text, post.vector = (
            " ".join(words[2:]),
            [draw.gauss() for _ in range(draw.choice([0, 4, 4, 5]))],
        )
        yield draw.choices(
            [
                post,
                Post(
                    user, resource, ["late"], 0.0, private=True
                ),  # It only makes the post private.
                DeletePost(user, resource),
                RenameTags(user, words[:2], f"new/{words[4]}"),
                EraseUser(user),
            ],
            [40, 8, 4, 2, 0.3],
        )[0]


@pytest.mark.bounds
@pytest.mark.parametrize("seed", range(3))
def test_restarts_and_batches_change_nothing(tmp_path, seed):
    made = list(changes(random.Random(seed), 500))
    whole, restarted = engine_after(made), engine_after([])
    for start in range(0, len(made), 50):
        for change in made[start : start + 50]:
            restarted.apply([change])
        with Store(tmp_path / str(start)) as store:
            store.save(restarted, Note())
            restarted, _ = store.load()
    assert np.array_equal(whole.outcomes.rows["hits"], restarted.outcomes.rows["hits"])
    for post in [it for it in made if isinstance(it, Post) and it.text][-20:]:
        question = {"text": post.text, "vector": post.vector, "min_people": 1 + 2 * (seed % 2)}
        answers = [ask(it, post.user, post.resource, **question) for it in (whole, restarted)]
        assert answers[0] == answers[1] != {}


@pytest.mark.bounds
def test_the_longest_content_and_any_bytes_as_a_meaning_are_safe():
    text = " ".join(f"w{number}" for number in range(5000))
    long = [
        Post(
            "ann",
            f"http://a.org/{n}/{text[:9000]}",
            ["w1"],
            1.0,
            text[:9000],
            text=text,
            vector=[1.0] * 4096,
        )
        for n in range(3)
    ]
    engine = engine_after(long)
    posts, draw = Posts.of(crowd(60)), random.Random(0)
    junk = [
        bytes(4) + bytes(draw.choices([0, 0, 1, 3, 255], k=draw.randrange(20))) for _ in range(60)
    ]
    phrases = *posts.columns.phrases[:-1], type(posts.texts[0]).of_bytes(junk)
    engine.process(Posts(posts.columns._replace(phrases=phrases)))
    assert "w1" in ask(engine, "ann", text=text, vector=[2.0] * 4096)


@pytest.mark.real_data
@pytest.mark.parametrize("name", ["ml-latest-small", "bookmarks/small.html"])
def test_private_people_learn_too(real_data, name):
    posts = tagreuse.load(real_data / name).posts
    posts = posts.filter(user=posts["user"].mode()[0])
    public, private = (
        tagreuse.evaluate(posts.with_columns(private=it), protocol="all")["adaptive"]["ndcg@10"]
        for it in (False, True)
    )
    assert private > public - 0.02


@pytest.mark.parametrize("seed", range(4))
def test_edits_of_long_texts_give_the_same_in_one_batch(seed):
    draw = random.Random(seed)
    words = ["".join(draw.choices("bcdfgklmnprtvz", k=6)) for _ in range(6000)]
    posts = []
    for number in range(120):
        post = {"user": f"u{draw.randrange(6)}", "resource": f"r{number}"}
        text = draw.choices(words, k=draw.choice([5, 5, 300]))
        if posts and draw.random() < 0.4:
            post, text = draw.choice(posts), draw.choices(words[:300], k=4)
        late = draw.random() < 0.1  # It can only make its post private.
        post = post | {"tags": [f"t{draw.randrange(12)}"], "text": " ".join(text)}
        posts.append(post | {"time": 1 if late else 1e6 + number, "private": late})
    singly, at_once = tagreuse.Recommender(min_people=1), tagreuse.Recommender(min_people=1)
    for post in posts:
        singly.apply(post)
    at_once.apply(posts)
    for post in posts:
        question = {"user": post["user"], "text": post["text"], "time": 2e6}
        assert singly.suggest(**question) == at_once.suggest(**question) != []
