"""The ranker's compiled steps: predict, learn and count a post; suggest; recount."""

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
from tagreuse_state.algorithms.adaptive.search import Search
from tagreuse_state.algorithms.adaptive.sources import recall, reread
from tagreuse_state.compiled.binding import Bound, visit
from tagreuse_state.compiled.jit import entry, inlined, kernel
from tagreuse_state.compiled.table import edit, scramble
from tagreuse_state.content.lexicon import Wordings, add_tags
from tagreuse_state.content.mentions import Mentions, count_post
from tagreuse_state.content.terms import read_terms
from tagreuse_state.content.words import Contents
from tagreuse_state.loop import Step
from tagreuse_state.memory.folksonomy import Folksonomy
from tagreuse_state.memory.learning import uses_of
from tagreuse_state.posts import HELD_OUT, PRIVATE
from tagreuse_state.ranking import Query, select_best
from tagreuse_state.suggesting.clues import Clues, offer

_EAGER_POSTS = 5000
_FULL_HISTORY = 25
_RAREST_LESSON = 1 / 16
_TYPING_LESSON_EVERY = 8


class Ranker(NamedTuple):
    column: int
    seed: int
    memory: Memory
    network: Network
    wordings: Wordings
    mentions: Mentions
    contents: Contents
    """Those of the posts at hand. The rest is scratch."""
    search: Search
    evidence: Evidence
    run: Pass
    reader: Bound
    """A `Reader`, unless these posts have no words."""
    typed: NDArray[np.int32]
    right: NDArray[np.bool_]
    no_completions: NDArray[np.int32]

    @staticmethod
    @kernel
    def visit(self: "Ranker", state: Folksonomy, step: Step) -> None:
        memory, evidence, run = self.memory, self.evidence, self.run
        keep_pace(state, memory)
        add_tags(state.tags, state.tags.head.used, self.wordings)
        read_terms(self.contents, step.index, self.search.terms)
        post = state.posts.rows[step.post]
        public_posts = memory.users.rows[post.user].posts
        private_posts = state.users.rows[post.user].posts - public_posts
        is_private, lessons = post.flags & PRIVATE > 0, 0
        if is_private:
            lessons = int(private_posts > 0)
        else:
            lessons = _lessons(memory.everyone.rows[1].clock, self.seed, public_posts, post.size)
        lessons *= not post.flags & HELD_OUT

        # Turn 0 ranks. Turn 1 learns: from a public post as though the user had no private ones.
        # Turn 2 learns again, as though half of the tags had been typed.
        ranked_alike = step.slot >= 0 and (is_private or not private_posts)
        for turn in range(step.slot < 0, lessons + 1):
            typed = self.typed[: min(post.size, TAGS_READ) // 2 if turn == 2 else 0]
            for place in range(len(typed)):
                typed[place] = state.assignments.rows[post.first_assignment + place].tag
            if turn != 1 or not ranked_alike:
                query = Query(post.user, post.resource, step.query.time, typed, 0, 0)
                public = turn > 0 and not is_private
                open_case(state, memory, query, public, self.no_completions, evidence)
                recall(state, memory, evidence)
                _gather(self, state, step.index)
                predict(self.network, evidence, len(typed), run)
            tags = evidence.candidates.tags[len(typed) : evidence.candidates.head.listed]
            if turn == 0:
                at = step.slot, self.column
                select_best(
                    state.tags,
                    tags,
                    run.chances,
                    True,
                    step.rankings.tags[at],
                    step.rankings.scores[at],
                )
            elif len(tags):
                right, credit = self.right[: len(tags)], edit(self.network.progress, 1).credit
                zero(right)
                for use in uses_of(post):
                    place = evidence.candidates.places[state.assignments.rows[use].tag] - 1
                    if place >= len(typed):
                        right[place - len(typed)] = True
                        if turn == 1 and not is_private:
                            explain(self.network, evidence.case.has_content, place, run, credit[:])
                learn(self.network, evidence.case, right, post.size - len(typed), run)

        count_post(state, self.mentions, step.post, 1, self.search.terms)
        if not post.flags & HELD_OUT:
            note_habits(state, memory, step.post)
            count(state, memory, step.post, 1, True)


@kernel
def _gather(ranker: Ranker, state: Folksonomy, index: int) -> None:
    """Complete the evidence of an open case, from its sources and its terms."""
    memory, evidence, wordings = ranker.memory, ranker.evidence, ranker.wordings
    propose_shared(state, memory, evidence)
    if ranker.search.terms.head.terms:
        visit(ranker.reader[0], state, index)
    measure_counts(state, memory, evidence)
    measure_others(memory, evidence)
    measure_history(state, memory, evidence)
    measure_precedents(
        state, ranker.mentions.signatures.rows, ranker.search.terms.head.signature, evidence
    )
    measure_relations(state, memory, evidence)
    measure_wording(state.posts.rows, state.assignments.rows, wordings.tags.rows, evidence)
    measure_traits(evidence)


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
    """Score every candidate for the question that has this place in `ranker.contents`."""
    head, memory, evidence = clues.head, ranker.memory, ranker.evidence
    read_terms(ranker.contents, index, ranker.search.terms)
    query = Query(head.user, head.resource, head.time, clues.given[:TAGS_READ], head.min_people, 0)
    completions = clues.completions[: 2 * (len(clues.typed) > 0)]
    open_case(state, memory, query, False, completions, evidence)
    if head.min_people > 1:
        reread(state, memory, clues, evidence)
    else:
        recall(state, memory, evidence)
    _gather(ranker, state, index)
    predict(ranker.network, evidence, 0, ranker.run)


class Answerer(NamedTuple):
    ranker: Ranker
    clues: Clues

    @staticmethod
    @kernel
    def visit(self: "Answerer", state: Folksonomy, step: Step) -> None:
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
        explain(ranker.network, evidence.case.has_content, place, ranker.run, strengths[place])


@entry
def recount(state: Folksonomy, memory: Memory, posts: NDArray[np.int32], step: int) -> None:
    keep_pace(state, memory)
    for number in posts:
        count(state, memory, number, step, False)
