"""After any edits, deletions, renames and erasures, the engine is as a fresh build would be."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from tagreuse_state.algorithms import ALGORITHMS, COUNTING
from tagreuse_state.changes import DeletePost, EraseUser, PassedOver, Post, RenameTags
from tagreuse_state.compiled.table import filled, used
from tagreuse_state.engine import Engine
from tagreuse_state.errors import TagreuseError
from tagreuse_state.limits import (
    FREE_PAIRS,
    MAX_TAGS_PER_POST,
    PAIRED_IF_WIDE,
    PAIRS_PER_ASSIGNMENT,
    WIDE_ABOVE,
)
from tagreuse_state.memory.folksonomy import FOLD_AFTER, make_room
from tagreuse_state.memory.names import look_up, text_of
from tagreuse_state.ranking import Query
from tagreuse_state.settings import Settings, Split
from tagreuse_state.storage.integrity import check_integrity
from tagreuse_state.suggesting.question import Question
from tagreuse_state.suggesting.suggestions import suggest
from tests.engine.helpers import TAGS, resources, times, users
from tests.support import scores_of

pytestmark = pytest.mark.bounds

EVERY = Settings(Split("all"), tuple(ALGORITHMS), min_people=2)
COUNTS_ONLY = Settings(Split("all"), COUNTING)
LEARNERS = {"pitf", "adaptive"}
# Tags without words are all worded alike, and so are the last three.
ODD_TAGS = [*("*" * stars for stars in range(1, 13)), "hip hop", "hip-hop", "hiphops"]
tag_lists = st.lists(st.sampled_from(TAGS + ODD_TAGS), min_size=1, max_size=14, unique=True)
privacies = st.sampled_from([None, False, True])


def scores(engine, user, resource):
    state = engine.state
    user_row = int(look_up(state.text, state.users, [user])[0])
    resource_row = int(look_up(state.text, state.resources, [resource])[0])
    query = Query(user_row, resource_row, 2e9, np.zeros(0, np.int32), 0)
    found = {}
    for model in engine.models:
        for column, choice in model.columns.items():
            scored = scores_of(model, state, query, column)
            tags = [text_of(state.text, state.tags, tag) for tag in scored.tags]
            found[choice.name] = dict(zip(tags, scored.scores.tolist(), strict=True))
    return found


def assert_as_fresh(engine, surviving, queries):
    fresh = Engine(engine.settings)
    fresh.apply(surviving)
    assert engine.tally().dataset == fresh.tally().dataset
    for user, resource in queries:
        expected = scores(fresh, user, resource)
        visible = {t for p in surviving if p.user == user or not p.private for t in p.tags}
        for name, found in scores(engine, user, resource).items():
            assert set(found) <= visible, name
            if name not in LEARNERS:
                assert found == pytest.approx(expected[name], rel=1e-4, abs=1e-7), name


class Feed(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.engine = Engine(EVERY)
        self.surviving = []

    def drop(self, user, resource=None):
        self.surviving = [
            p for p in self.surviving if not (p.user == user and resource in (None, p.resource))
        ]

    @rule(posts=st.lists(st.tuples(users, resources, tag_lists, times, privacies), max_size=6))
    def post_or_edit(self, posts):
        older = []
        for number, (user, resource, tags, time, private) in enumerate(posts, 1):
            earlier = next(
                (p for p in self.surviving if (p.user, p.resource) == (user, resource)), None
            )
            if earlier and time < earlier.time:
                earlier.private |= bool(private)
                older.append(PassedOver(number, "older"))
                continue
            self.drop(user, resource)
            private = bool(earlier and earlier.private) if private is None else private
            self.surviving.append(Post(user, resource, tags, time, resource, private))
        sent = [Post(u, r, tags, time, r, private) for u, r, tags, time, private in posts]
        assert self.engine.apply(sent) == older

    @rule(user=users, resource=resources)
    def delete(self, user, resource):
        self.engine.apply([DeletePost(user, resource)])
        self.drop(user, resource)

    @rule(user=users, tags=tag_lists, to=st.sampled_from([*TAGS, "brand new"]))
    def rename(self, user, tags, to):
        self.engine.apply([RenameTags(user, tags, to)])
        for post in self.surviving:
            if post.user == user:
                post.tags = list(dict.fromkeys(to if tag in tags else tag for tag in post.tags))

    @rule(user=users)
    def erase(self, user):
        self.engine.apply([EraseUser(user)])
        self.drop(user)

    @rule()
    def compact(self):
        def seen():
            question = Question(user="ann", resource="r0", title="r1", time=2e9, given=["a"])
            lists = [suggest(self.engine, question, people) for people in (1, 2)]
            return lists, scores(self.engine, "bob", "r1"), self.engine.tally()

        before = seen()
        self.engine.compact()
        assert seen() == before
        assert used(self.engine.state.posts) == len(self.surviving) + 1

    @invariant()
    def ranks_as_a_fresh_build(self):
        assert_as_fresh(self.engine, self.surviving, [("ann", "r0"), ("bob", "r1"), ("new", "r0")])

    @invariant()
    def stays_whole_and_offers_only_what_survives(self):
        check_integrity(self.engine)
        question = Question(user="ann", resource="r0", title="r1 hip hop", given=["a"], k=100)
        for algorithm in "adaptive", "bll_ac_mp_r":
            question.algorithm = algorithm
            offered = {it.tag for it in suggest(self.engine, question, 2).suggestions}
            users = [(p.user, t) for p in self.surviving if not p.private for t in p.tags]
            shared = {t for user, t in users if any(u != user and s == t for u, s in users)}
            own = {t for p in self.surviving if p.user == "ann" for t in p.tags}
            assert offered == (shared | own) - {"a"}

    @invariant()
    def keeps_only_surviving_text(self):
        names = {(kind, name) for p in self.surviving for kind, name in names_in(p)}
        kept = np.count_nonzero(filled(self.engine.state.text))
        assert kept == sum(len(name.encode()) for _, name in names)


def names_in(post):
    yield from (("user", post.user), ("resource", post.resource), ("title", post.title))
    yield from (("tag", tag) for tag in post.tags)


TestFeed = Feed.TestCase
TestFeed.settings = settings(max_examples=25, stateful_step_count=15)


def test_a_folded_history_is_rebuilt():
    posts = [Post("ann", f"r{n}", ["a", f"t{n % 2}"], n * 1000.0) for n in range(2 * FOLD_AFTER)]
    engine = Engine(COUNTS_ONLY)
    engine.apply([*posts, DeletePost("ann", "r3")])
    assert_as_fresh(engine, posts[:3] + posts[4:], [("ann", "r0")])


def test_an_edit_is_not_scored():
    engine = Engine(COUNTS_ONLY)
    engine.apply([Post("ann", "r", ["pyhton"], 1.0), Post("ann", "r", ["python"], 2.0)])
    assert engine.tally().algorithms.scored == 1
    assert scores(engine, "ann", "r")["bll_ac_mp_r"] == {"python": 1.0}


def test_a_private_post_shapes_only_its_owners_scores():
    public = [Post("ann", "r1", ["a", "b"], 1.0), Post("bob", "r2", ["a", "c"], 2.0)]
    engine, without = Engine(EVERY), Engine(EVERY)
    engine.apply([*public, Post("ann", "r2", ["secret", "a"], 3.0, "A title", private=True)])
    without.apply(public)
    assert scores(engine, "bob", "r2") == scores(without, "bob", "r2")
    assert "secret" in scores(engine, "ann", "r1")["bll"]


def test_a_repeated_id_counts_once_but_only_for_its_user():
    engine = Engine(COUNTS_ONLY)
    posts = [Post(user, f"r{n}", ["a"], 1.0, id=7) for n, user in enumerate(["ann", "ann", "bob"])]
    assert engine.apply(posts) == [PassedOver(2, "repeat")]
    assert len(engine.apply(posts)) == 3


def test_a_paper_run_cannot_go_live():
    with pytest.raises(TagreuseError, match="held-out"):
        Engine(Settings(Split("paper"))).apply([Post("ann", "r", ["a"], 1.0)])


def test_repeated_renames_stay_within_their_tables():
    engine = Engine(EVERY)
    engine.apply([Post("ann", "r", ["t0", *TAGS], 1.0, "A title")])
    for number in range(40):
        engine.apply([RenameTags("ann", [f"t{number}"], f"t{number + 1}")])
        assert all(used(table) <= len(table.rows) for table in engine.tables().values())
    assert_as_fresh(engine, [Post("ann", "r", ["t40", *TAGS], 1.0, "A title")], [("ann", "r")])


def test_tags_without_words_can_be_deleted():
    engine = Engine(EVERY)
    engine.apply([Post(user, "r", ODD_TAGS[:12], 1.0) for user in ("ann", "bob")])
    engine.apply([DeletePost("ann", "r"), DeletePost("bob", "r")])
    assert engine.tally().dataset["tags"] == 0


@pytest.mark.parametrize("name", ["users", "assignments", "tag_pairs", "text"])
def test_a_table_without_room_is_an_error(monkeypatch, name):
    def too_little(state, room, *_):
        return make_room(state, room)._replace(**{name: getattr(state, name)})

    monkeypatch.setattr("tagreuse_state.engine.make_room", too_little)
    with pytest.raises(TagreuseError, match="is full"):
        Engine(EVERY).apply([Post(user, "r", TAGS, 1.0) for user in ("ann", "bob")])


def test_an_unknown_kind_of_change_erases_nobody():
    engine = Engine(EVERY)
    engine.apply([Post("ann", "r", ["a"], 1.0)])
    with pytest.raises(TagreuseError, match="no change that this release knows"):
        engine.apply([SimpleNamespace(id=None, user="ann")])
    assert engine.tally().dataset["posts"] == 1


def test_a_wide_post_pairs_only_its_first_tags_through_every_change():
    def pairs():
        return int(filled(engine.state.tag_pairs)["count"].sum())

    engine, tags = Engine(EVERY), [f"t{number}" for number in range(MAX_TAGS_PER_POST)]
    engine.apply([Post("ann", "r", tags, 1.0)])
    assert pairs() == math.comb(PAIRED_IF_WIDE, 2)
    assert engine.tally().dataset["tags"] == MAX_TAGS_PER_POST
    engine.apply([RenameTags("ann", tags[:1000], "merged")])
    assert pairs() == math.comb(PAIRED_IF_WIDE, 2)
    assert_as_fresh(engine, [Post("ann", "r", ["merged", *tags[1000:]], 1.0)], [("ann", "r")])
    engine.apply([RenameTags("ann", tags[: 1 - WIDE_ABOVE], "merged")])
    assert pairs() == math.comb(WIDE_ABOVE, 2)
    engine.apply([DeletePost("ann", "r")])
    assert not filled(engine.state.tag_pairs)["count"].any()


@pytest.mark.parametrize("change", [EraseUser("ann"), Post("ann", "r", ["x"], 0.0, private=True)])
def test_a_post_that_is_withdrawn_settles_no_ties(change):
    engine = Engine(EVERY)
    engine.apply([Post("ann", "r", ["c"], 1.0), Post("bob", "s", ["a", "b", "c"], 2.0), change])
    found = suggest(engine, Question(resource="s", algorithm="mp_r"), 1).suggestions
    assert [it.tag for it in found] == ["a", "b", "c"]


def test_pairs_grow_only_in_proportion_to_the_tags_sent():
    engine = Engine(COUNTS_ONLY)
    posts = [
        Post(f"u{n}", f"r{n}", [f"{n}.{i}" for i in range(WIDE_ABOVE)], 1.0) for n in range(300)
    ]
    engine.apply(posts)
    engine.apply([RenameTags("u299", ["299.0"], "other")])
    allowed = FREE_PAIRS + PAIRS_PER_ASSIGNMENT * used(engine.state.assignments)
    assert FREE_PAIRS < used(engine.state.tag_pairs) < allowed + WIDE_ABOVE**2
