"""The ranker as the engine sees it: predict, learn, count."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagreuse_state.algorithms import Choice
from tagreuse_state.algorithms.adaptive.evidence import MAX_CANDIDATES, Evidence, gather
from tagreuse_state.algorithms.adaptive.memory import (
    TAGS_READ,
    Memory,
    count,
    keep_pace,
    new_memory,
    note_habits,
)
from tagreuse_state.algorithms.adaptive.network import Pass, explain, learn, new_network, predict
from tagreuse_state.algorithms.adaptive.words import MAX_WORDS, WORD, normalised, split
from tagreuse_state.algorithms.model import MAX_EXTRA_TAGS, REASONS, Model, Scores
from tagreuse_state.folksonomy import Folksonomy
from tagreuse_state.jit import entry, inlined, kernel
from tagreuse_state.learning import carries
from tagreuse_state.loop import Step
from tagreuse_state.names import text_of
from tagreuse_state.posts import HELD_OUT, PRIVATE, Posts, Texts
from tagreuse_state.ranking import Query, Rankings, select_best
from tagreuse_state.table import Rows, Table, edit, scramble, used, with_room

_SWITCHES = {reason: "titles" if reason == "title" else reason for reason in REASONS}
_EAGER_POSTS = 5000
_FULL_HISTORY = 25
_RAREST_LESSON = 1 / 16
_TYPING_LESSON_EVERY = 8


class _Visitor(NamedTuple):
    column: int
    seed: int
    memory: Memory
    network: Table
    titles: Texts
    """The batch's, normalised. The rest is scratch."""
    words: Rows
    tag_words: Rows
    evidence: Evidence
    run: Pass
    typed: NDArray[np.int32]
    right: NDArray[np.bool_]

    @staticmethod
    @kernel
    def visit(self: "_Visitor", state: Folksonomy, step: Step, rankings: Rankings) -> None:
        memory, evidence, run = self.memory, self.evidence, self.run
        post = state.posts.rows[step.post]
        title = self.words[: split(self.titles, step.index, self.words)]
        keep_pace(memory, state.tags, post, step.post)
        public_posts = memory.users.rows[post.user].posts
        lessons = 0
        if not post.flags & (HELD_OUT | PRIVATE):
            lessons = _lessons(memory.everyone.rows[1].clock, self.seed, public_posts, post.size)
        for place in range(min(post.size, TAGS_READ)):
            self.typed[place] = state.assignments.rows[post.first_assignment + place].tag

        # Turn 0 ranks. Turn 1 learns, and turn 2 learns again with half of the tags typed.
        ranked_publicly = step.slot >= 0 and public_posts == state.users.rows[post.user].posts
        for turn in range(step.slot < 0, lessons + 1):
            typed = min(post.size, TAGS_READ) // 2 if turn == 2 else 0
            if turn != 1 or not ranked_publicly:
                query = Query(post.user, post.resource, post.time, self.typed[:typed], 0)
                gather(state, memory, query, title, self.typed[:0], turn > 0, evidence)
                predict(self.network.rows[1], evidence, typed, run)
            tags = evidence.candidates.tags[typed : evidence.candidates.head.listed]
            if turn == 0:
                best = (
                    rankings.tags[step.slot, self.column],
                    rankings.scores[step.slot, self.column],
                )
                select_best(state.tags, tags, run.chances, True, *best)
            elif len(tags):
                network = edit(self.network, 1)
                for place in range(len(tags)):
                    self.right[place] = carries(state.assignments, post, tags[place])
                    if self.right[place] and not typed:
                        explain(network, place, run, network.credit)
                learn(network, self.right[: len(tags)], post.size - typed, run)

        if not post.flags & HELD_OUT:
            note_habits(state, memory, step.post)
            count(state, memory, step.post, title, 1, self.tag_words)


@inlined
def _lessons(clock: int, seed: int, history: int, size: int) -> int:
    """How many steps to take on a post. Heavy users' posts are sampled, or they would rule."""
    luck = scramble(scramble(seed) + clock)
    chance = max(_FULL_HISTORY / (history + 1), _RAREST_LESSON)
    if clock >= _EAGER_POSTS and luck & 0xFFFF >= chance * 0x10000:
        return 0
    return 2 if size > 1 and (luck >> 16) % _TYPING_LESSON_EVERY == 0 else 1


@entry
def _suggest(
    ranker: _Visitor,
    state: Folksonomy,
    query: Query,
    extra: NDArray[np.int32],
    strengths: NDArray[np.float64],
) -> None:
    title = ranker.words[: split(ranker.titles, 0, ranker.words)]
    gather(state, ranker.memory, query, title, extra, False, ranker.evidence)
    predict(ranker.network.rows[1], ranker.evidence, 0, ranker.run)
    for place in range(min(ranker.evidence.candidates.head.listed, len(strengths))):
        explain(ranker.network.rows[1], place, ranker.run, strengths[place])


@entry
def _recount(ranker: _Visitor, state: Folksonomy, posts: NDArray[np.int32], step: int) -> None:
    for index in range(len(posts)):
        title = ranker.words[: split(ranker.titles, index, ranker.words)]
        count(state, ranker.memory, posts[index], title, step, ranker.tag_words)


class Adaptive(Model):
    def __init__(self, columns: dict[int, Choice], seed: int) -> None:
        super().__init__(columns, seed)
        ((self.column, choice),) = columns.items()
        self._hidden = [it for it, switch in _SWITCHES.items() if not choice.parameters[switch]]
        self.tables = new_memory()._asdict() | {"network": new_network(seed)}
        self._evidence = Evidence.for_tags(0)
        self._run = Pass.blank(MAX_CANDIDATES, self._hidden)

    def visitor(self, state: Folksonomy, posts: Posts) -> _Visitor:
        self._make_room(state, posts.columns.titles, len(posts), int(posts.sizes.sum()))
        return self._visitor(state, posts.columns.titles)

    def withdraw(self, state: Folksonomy, posts: NDArray[np.int32]) -> None:
        _recount(self._visitor(state, _titles_of(state, posts)), state, posts, -1)

    def reinstate(self, state: Folksonomy, posts: NDArray[np.int32]) -> None:
        titles = _titles_of(state, posts)
        self._make_room(state, titles, 0, int(state.posts.rows["size"][posts].sum()))
        _recount(self._visitor(state, titles), state, posts, 1)

    def score(self, state: Folksonomy, query: Query, title: str, column: int) -> Scores:
        return self.suggest(state, query, title, column, np.zeros(0, np.int32))

    def suggest(
        self, state: Folksonomy, query: Query, title: str, column: int, extra: NDArray[np.int32]
    ) -> Scores:
        given = np.array([tag for tag in dict.fromkeys(query.given.tolist()) if tag], np.int32)
        strengths = np.zeros((MAX_CANDIDATES, len(REASONS)))
        _suggest(
            self._visitor(state, Texts.of([title])),
            state,
            query._replace(given=given[:TAGS_READ]),
            np.array(extra[:MAX_EXTRA_TAGS], np.int32),
            strengths,
        )
        listed = self._evidence.candidates.head["listed"]
        tags = self._evidence.candidates.tags[:listed]
        reasons = _true_reasons(self._evidence.of_tags[1 : listed + 1], strengths[:listed])
        offered = np.flatnonzero((tags[:, None] != given).all(axis=1))
        return Scores(tags[offered], self._run.chances[offered], True, reasons[offered])

    def _make_room(self, state: Folksonomy, titles: Texts, posts: int, assignments: int) -> None:
        words = int(np.minimum((np.diff(titles.starts) + 1) // 2, MAX_WORDS).sum())
        needed = {
            name: used(getattr(state, name)) - used(self.tables[name]) + extra
            for name, extra in {
                "users": posts,
                "resources": posts,
                "posts": posts,
                "tags": assignments,
            }.items()
        }
        for name, extra in (needed | {"words": words, "names": assignments}).items():
            self.tables[name] = with_room(self.tables[name], extra)

    def _visitor(self, state: Folksonomy, titles: Texts) -> _Visitor:
        if len(self._evidence.candidates.places) < len(state.tags.rows):
            self._evidence = Evidence.for_tags(len(state.tags.rows))
        if "title" in self._hidden:
            titles = titles._replace(starts=np.zeros_like(titles.starts))
        return _Visitor(
            self.column,
            self.seed,
            Memory(*(self.tables[name] for name in Memory._fields)),
            self.tables["network"],
            normalised(titles),
            np.zeros(MAX_WORDS, WORD),
            np.zeros(MAX_WORDS, WORD),
            self._evidence,
            self._run,
            np.zeros(TAGS_READ, np.int32),
            np.zeros(MAX_CANDIDATES, np.bool_),
        )


def contributions(models: Iterable[Model]) -> dict[int, dict[str, float]]:
    """By column: each group of factors' share of what spoke for the tags that people chose."""
    shares = {}
    for model in models:
        if isinstance(model, Adaptive):
            credit = model.tables["network"].rows["credit"][1]
            shares[model.column] = dict(
                zip(REASONS, (credit / (credit.sum() or 1)).tolist(), strict=True)
            )
    return shares


def _titles_of(state: Folksonomy, posts: NDArray[np.int32]) -> Texts:
    titles = state.posts.rows["title"][posts]
    return Texts.of(text_of(state.text, state.phrases, title) for title in titles)


def _true_reasons(of_tags: Rows, strengths: NDArray[np.float64]) -> NDArray[np.float32]:
    """Keep the reasons that matter, where their wording is true of the tag."""
    named = (of_tags["in_title"] > 0) | (of_tags["partly_in_title"] == 1)
    title, related = map(list(REASONS).index, ["title", "related"])
    strengths[:, related] += strengths[:, title] * ~named
    true = {
        "frequent": of_tags["uses"] >= 2,
        "recent": of_tags["closeness"] >= 0.05,
        "resource": of_tags["on_resource"] > 0,
        "related": strengths[:, related] > 0,
        "title": named,
        "popular": of_tags["people"] >= 2,
    }
    facts = np.array([true[reason] for reason in REASONS]).T
    strengths = np.maximum(strengths, 1e-3) * facts
    matters = strengths >= 0.2 * strengths.max(axis=1, keepdims=True)
    return np.where(matters, strengths, 0).astype(np.float32)
