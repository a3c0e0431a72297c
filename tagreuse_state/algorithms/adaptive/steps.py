"""The ranker's compiled steps: predict, learn and count a post; suggest; recount."""

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagreuse_state.algorithms.adaptive.evidence import Evidence, zero
from tagreuse_state.algorithms.adaptive.kinds import measure_traits, measure_wording
from tagreuse_state.algorithms.adaptive.measures import (
    measure_counts,
    measure_history,
    measure_others,
    measure_precedents,
    measure_relations,
)
from tagreuse_state.algorithms.adaptive.memory import (
    TAGS_READ,
    Memory,
    count,
    keep_pace,
    note_habits,
)
from tagreuse_state.algorithms.adaptive.network import Network, Pass, explain, learn, predict
from tagreuse_state.algorithms.adaptive.proposals import open_case, propose_shared
from tagreuse_state.algorithms.adaptive.sources import recall, reread
from tagreuse_state.algorithms.adaptive.titles import read_title
from tagreuse_state.compiled.jit import entry, inlined, kernel
from tagreuse_state.compiled.table import Rows, edit, scramble
from tagreuse_state.loop import Step
from tagreuse_state.memory.folksonomy import Folksonomy
from tagreuse_state.memory.learning import uses_of
from tagreuse_state.memory.words import signature, split
from tagreuse_state.posts import HELD_OUT, PRIVATE, Texts
from tagreuse_state.ranking import Query, Rankings, select_best
from tagreuse_state.suggesting.clues import Clues, offer

_EAGER_POSTS = 5000
_FULL_HISTORY = 25
_RAREST_LESSON = 1 / 16
_TYPING_LESSON_EVERY = 8

_pasted = functools.partial(kernel, inline="always")
"""Paste a function into its callers. As a kernel, all that it calls would be compiled once more."""


@_pasted
def _gather(state: Folksonomy, memory: Memory, title: Rows, evidence: Evidence) -> None:
    """Complete the evidence of an open case, from its sources."""
    propose_shared(state, memory, evidence)
    read_title(state, memory, title, evidence)
    measure_counts(state, memory, evidence)
    measure_others(memory, evidence)
    measure_history(state, memory, evidence)
    measure_precedents(state, memory, signature(title), evidence)
    measure_relations(state, memory, evidence)
    measure_wording(state.posts.rows, state.assignments.rows, memory.tags.rows, evidence)
    measure_traits(evidence)


class Ranker(NamedTuple):
    column: int
    seed: int
    memory: Memory
    network: Network
    titles: Texts
    """Those of the posts at hand, normalised. The rest is scratch."""
    words: Rows
    tag_words: Rows
    evidence: Evidence
    run: Pass
    typed: NDArray[np.int32]
    right: NDArray[np.bool_]
    no_completions: NDArray[np.int32]

    @staticmethod
    @_pasted
    def visit(self: "Ranker", state: Folksonomy, step: Step, rankings: Rankings) -> None:
        memory, evidence, run = self.memory, self.evidence, self.run
        keep_pace(state, memory)
        post = state.posts.rows[step.post]
        title = self.words[: split(self.titles, step.index, self.words)]
        public_posts = memory.users.rows[post.user].posts
        lessons = 0
        if not post.flags & (HELD_OUT | PRIVATE):
            lessons = _lessons(memory.everyone.rows[1].clock, self.seed, public_posts, post.size)

        # Turn 0 ranks. Turn 1 learns, as though the user had no private posts. Turn 2 learns
        # again, as though half of the tags had been typed.
        ranked_publicly = step.slot >= 0 and public_posts == state.users.rows[post.user].posts
        for turn in range(step.slot < 0, lessons + 1):
            typed = self.typed[: min(post.size, TAGS_READ) // 2 if turn == 2 else 0]
            for place in range(len(typed)):
                typed[place] = state.assignments.rows[post.first_assignment + place].tag
            if turn != 1 or not ranked_publicly:
                query = Query(post.user, post.resource, step.query.time, typed, 0, 0)
                open_case(state, memory, query, turn > 0, self.no_completions, evidence)
                recall(state, memory, title, evidence)
                _gather(state, memory, title, evidence)
                predict(self.network, evidence, len(typed), run)
            tags = evidence.candidates.tags[len(typed) : evidence.candidates.head.listed]
            if turn == 0:
                at = step.slot, self.column
                select_best(
                    state.tags, tags, run.chances, True, rankings.tags[at], rankings.scores[at]
                )
            elif len(tags):
                right, credit = self.right[: len(tags)], edit(self.network.progress, 1).credit
                zero(right)
                for use in uses_of(post):
                    place = evidence.candidates.places[state.assignments.rows[use].tag] - 1
                    if place >= len(typed):
                        right[place - len(typed)] = True
                        if turn == 1:
                            explain(self.network.by_feature.rows, place, run, credit[:])
                learn(self.network, right, post.size - len(typed), run)

        if not post.flags & HELD_OUT:
            note_habits(state, memory, step.post)
            count(state, memory, step.post, title, 1, True, self.tag_words)


@inlined
def _lessons(clock: int, seed: int, history: int, size: int) -> int:
    """How many steps to take on a post. Heavy users' posts are sampled, or they would rule."""
    luck = scramble(scramble(seed) + clock)
    chance = max(_FULL_HISTORY / (history + 1), _RAREST_LESSON)
    if clock >= _EAGER_POSTS and luck & 0xFFFF >= chance * 0x10000:
        return 0
    return 2 if size > 1 and (luck >> 16) % _TYPING_LESSON_EVERY == 0 else 1


@kernel
def _answer(ranker: Ranker, state: Folksonomy, clues: Clues, index: int) -> None:
    """Score every candidate for the question that has `ranker.titles[index]`."""
    head, memory, evidence = clues.head, ranker.memory, ranker.evidence
    title = ranker.words[: split(ranker.titles, index, ranker.words)]
    query = Query(head.user, head.resource, head.time, clues.given[:TAGS_READ], head.min_people, 0)
    completions = clues.completions[: 2 * (len(clues.typed) > 0)]
    open_case(state, memory, query, False, completions, evidence)
    if head.min_people > 1:
        reread(state, memory, clues, title, evidence)
    else:
        recall(state, memory, title, evidence)
    _gather(state, memory, title, evidence)
    predict(ranker.network, evidence, 0, ranker.run)


class Answerer(NamedTuple):
    ranker: Ranker
    clues: Clues

    @staticmethod
    @_pasted
    def visit(self: "Answerer", state: Folksonomy, step: Step, rankings: Rankings) -> None:
        if step.slot >= 0:
            _answer(self.ranker, state, self.clues, step.index)
            candidates = self.ranker.evidence.candidates
            tags = candidates.tags[: candidates.head.listed]
            offer(self.clues, tags, self.ranker.run.chances, True)


@entry
def assess(ranker: Ranker, state: Folksonomy, clues: Clues, strengths: NDArray[np.float64]) -> None:
    """Score and explain every candidate for one question."""
    _answer(ranker, state, clues, 0)
    evidence = ranker.evidence
    for place in range(evidence.candidates.head.listed):
        explain(ranker.network.by_feature.rows, place, ranker.run, strengths[place])
    # The reasons speak of other people, so take out the user's own post on the resource.
    for use in uses_of(state.posts.rows[clues.head.own_post]):
        place = evidence.candidates.places[state.assignments.rows[use].tag]
        evidence.of_tags[place].resource_count -= 1


@entry
def recount(ranker: Ranker, state: Folksonomy, posts: NDArray[np.int32], step: int) -> None:
    keep_pace(state, ranker.memory)
    for index in range(len(posts)):
        title = ranker.words[: split(ranker.titles, index, ranker.words)]
        count(state, ranker.memory, posts[index], title, step, False, ranker.tag_words)
