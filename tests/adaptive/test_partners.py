import random
from collections import Counter

import numpy as np
import pytest

from tagreuse_state.algorithms.adaptive.evidence import FIRST_GIVEN
from tagreuse_state.algorithms.adaptive.memory import SHORTLIST
from tagreuse_state.changes import EraseUser, MergeTags, Post
from tagreuse_state.memory.names import strings_of
from tests.adaptive.helpers import ask, engine_after

pytestmark = pytest.mark.bounds


def posts_about_a_hub(count, start):
    draw = random.Random(start)
    tags = [[f"t{int(900 * draw.random() ** 4)}", f"own{n}"] for n in range(start, start + count)]
    return [
        Post(f"u{draw.randrange(40)}", f"r{n}", ["hub" if n % 300 else "niche", *others], float(n))
        for n, others in enumerate(tags, start)
    ]


def test_they_are_the_most_frequent_shared_ones_whatever_has_changed():
    posts = posts_about_a_hub(3000, 0)
    engine = engine_after(posts)

    def check():
        users = Counter(tag for _, tag in {(it.user, tag) for it in posts for tag in it.tags})
        # Another threshold starts afresh, so the same one comes before and after each change.
        for given, people in ("hub", 3), ("niche", 2), ("hub", 20), ("hub", 3):
            counts = Counter(tag for it in posts if given in it.tags for tag in set(it.tags))
            shared = {tag: n for tag, n in counts.items() if tag != given and users[tag] >= people}
            ask(engine, "u1", given=[given], min_people=people)
            listed = engine.models[0]._evidence[0].lists[FIRST_GIVEN]
            filled = np.flatnonzero(listed["tags"])
            names = strings_of(engine.state.text, engine.state.tags, listed["tags"][filled])
            assert [shared[it] for it in names] == listed["counts"][filled].tolist()
            assert [shared[it] for it in names] == sorted(shared.values())[::-1][:SHORTLIST]

    check()
    more = [Post(f"u{n % 9}", f"late{n}", ["hub", "newcomer"], 1e4) for n in range(300)]
    engine.apply(more)
    posts += more
    check()
    merged = [f"own{n}" for n in range(2000, 2400)]
    engine.apply([MergeTags(merged, "own2999")])
    for post in posts:
        post.tags = ["own2999" if it in merged else it for it in post.tags]
    check()
    engine.apply([EraseUser("u2")])
    posts = [it for it in posts if it.user != "u2"]
    check()
    engine.compact()
    check()


def test_an_answer_owes_nothing_to_the_questions_before():
    posts = posts_about_a_hub(300, 0)
    questions = [
        {"title": "t1 " * 3000, "text": "own7 " * 6000, "given": [f"t{n}" for n in range(1500)]},
        {"user": "u1", "prefix": "t", "given": ["hub", "t0"], "title": "own3", "min_people": 3},
        {"user": "u2", "prefix": "t1", "min_people": 3},
        {"resource": "https://hub.example/t2"},
        {},
    ]
    engine = engine_after(posts)
    answers = [ask(engine, **it) for it in questions]
    assert answers == [ask(engine_after(posts), **it) for it in questions]
    assert all(answers)
