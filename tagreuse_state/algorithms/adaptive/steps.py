"""The ranker's compiled steps: predict, learn and count a post; suggest; recount."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagreuse_state.algorithms.adaptive.evidence import POSTS_READ
from tagreuse_state.algorithms.adaptive.judging import Hearing, Judge, score
from tagreuse_state.algorithms.adaptive.measures import (
    fetch_counts,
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
    fetch_notes,
    keep_pace,
    note_habits,
)
from tagreuse_state.algorithms.adaptive.partners import Partners
from tagreuse_state.algorithms.adaptive.proposals import open_case, propose_shared
from tagreuse_state.algorithms.adaptive.search import Search
from tagreuse_state.algorithms.adaptive.sources import recall, reread
from tagreuse_state.compiled.binding import Bound, of_one_type, visit
from tagreuse_state.compiled.helper import LEARNING, finish, hand_over
from tagreuse_state.compiled.jit import entry, inlined, kernel
from tagreuse_state.compiled.lanes import prefetch
from tagreuse_state.compiled.table import scramble
from tagreuse_state.content.lexicon import Wordings, add_tags
from tagreuse_state.content.mentions import Mentions, count_post
from tagreuse_state.content.terms import read_terms
from tagreuse_state.content.words import Contents
from tagreuse_state.loop import Step
from tagreuse_state.memory.folksonomy import Folksonomy
from tagreuse_state.posts import HELD_OUT, PRIVATE
from tagreuse_state.ranking import Query
from tagreuse_state.suggesting.clues import Clues, offer

_EAGER_POSTS = 5000
_FULL_HISTORY = 25
_RAREST_LESSON = 1 / 16
_TYPING_LESSON_EVERY = _BLANK_EVERY = 8


class Desk(NamedTuple):
    """For one case at a time."""

    judge: Judge
    bound_judge: Bound
    reader: Bound
    """Its `Reader`, unless the posts at hand have no words. The ranker holds all its fields."""


@of_one_type
class Ranker(NamedTuple):
    seed: int
    memory: Memory
    wordings: Wordings
    mentions: Mentions
    contents: Contents
    """Those of the posts at hand. The rest is scratch."""
    search: Search
    desk: Desk
    other_desk: Desk
    """One's case is gathered while the other's is judged."""
    cases: NDArray[np.int64]
    """How many there have been."""
    histories: NDArray[np.int32]
    """Roughly by user: the posts that were last read. Unlike a chain, they can be fetched ahead."""
    typed: NDArray[np.int32]
    no_completions: NDArray[np.int32]

    @staticmethod
    @kernel
    def visit(self: Ranker, state: Folksonomy, step: Step) -> None:
        memory = self.memory
        keep_pace(state, memory)
        post = state.posts.rows[step.post]
        fetch_notes(state, memory, post)
        add_tags(state.tags, state.tags.head.used, self.wordings)
        read_terms(self.contents, step.index, self.search.terms)
        public_posts = memory.users.rows[post.user].posts
        private_posts = state.users.rows[post.user].posts - public_posts
        is_private, lessons = post.flags & PRIVATE > 0, 0
        if is_private:
            lessons = int(private_posts > 0)
        else:
            lessons = _lessons(memory.everyone.rows[1].clock, self.seed, public_posts, post.size)
        lessons *= not post.flags & HELD_OUT
        read, clock = self.search.terms.head, memory.everyone.rows[1].clock
        also_blank = lessons > 0 and not is_private and read.terms > read.distinct
        also_blank &= clock < _EAGER_POSTS or clock % _BLANK_EVERY == 0

        # Turn 0 ranks. Turn 1 learns: from a public post as though the user had no private ones.
        # Turn 2 learns again, as though half of the tags had been typed.
        # A last turn may leave the content out, and only calibrates.
        ranked_alike = step.slot >= 0 and lessons > 0 and (is_private or not private_posts)
        for turn in range((step.slot < 0) + ranked_alike, lessons + 1 + also_blank):
            lesson = turn * (turn <= lessons)
            typed = self.typed[: min(post.size, TAGS_READ) // 2 if lesson == 2 else 0]
            for place in range(len(typed)):
                typed[place] = state.assignments.rows[post.first_assignment + place].tag
            self.cases[0] += 1
            desk = self.desk if self.cases[0] & 1 else self.other_desk
            query = Query(post.user, post.resource, step.query.time, typed, 0, 0)
            public, evidence = turn > 0 and not is_private, desk.judge.evidence
            lately = self.histories[post.user % len(self.histories)]
            for place in range(min(public_posts, POSTS_READ)):
                prefetch(state.posts.rows, lately[place])
            open_case(state, memory, query, public, self.no_completions, evidence)
            for place in range(evidence.case.posts_read):
                lately[place] = evidence.history[place]
            recall(state, memory, evidence)
            _gather(self, desk, state, step.index, turn > lessons)
            slot = step.slot if turn == ranked_alike else -1
            for tag in evidence.candidates.tags[: evidence.candidates.head.listed * (slot >= 0)]:
                now, noted = state.tags.rows[tag], evidence.rows[tag]
                noted.posts, noted.first_use = now.posts, now.first_use
            credits = int(turn == 1 and not is_private)
            hearing = Hearing(step.post, slot, turn, lesson, credits, step.rankings)
            hand_over(step.board, LEARNING, desk.bound_judge[0], state, hearing)

        count_post(state, self.mentions, step.post, 1, self.search.terms)
        if not post.flags & HELD_OUT:
            note_habits(state, memory, step.post)
            count(state, memory, step.post, 1, True)


@kernel
def _gather(ranker: Ranker, desk: Desk, state: Folksonomy, index: int, blank: bool) -> None:
    """Add to an open case all the evidence that later posts would change."""
    memory, evidence = ranker.memory, desk.judge.evidence
    propose_shared(state, memory, evidence)
    read = ranker.search.terms.head
    evidence.case.is_blank = blank or not read.terms
    if not evidence.case.is_blank:
        visit(desk.reader[0], state, index)
    fetch_counts(state, memory, evidence)
    measure_counts(state, memory, evidence)
    measure_others(memory, evidence)
    measure_history(state, memory, evidence)
    title = 0 if blank else read.signature
    measure_precedents(state, ranker.mentions.signatures.rows, title, evidence)
    measure_relations(state, memory, evidence)


@inlined
def _lessons(clock: int, seed: int, history: int, size: int) -> int:
    """How many steps to take on a post. Heavy users' posts are sampled, or they would rule."""
    luck = scramble(scramble(seed) + clock)
    chance = max(_FULL_HISTORY / (history + 1), _RAREST_LESSON)
    if clock >= _EAGER_POSTS and luck & 0xFFFF >= chance * 0x10000:
        return 0
    return 2 if size > 1 and (luck >> 16) % _TYPING_LESSON_EVERY == 0 else 1


@of_one_type
class Answerer(NamedTuple):
    ranker: Ranker
    clues: Clues
    partners: Partners

    @staticmethod
    @kernel
    def visit(self: Answerer, state: Folksonomy, step: Step) -> None:
        if step.slot < 0:
            return
        finish(step.board, LEARNING)
        ranker, clues, head = self.ranker, self.clues, self.clues.head
        judge, memory = ranker.desk.judge, ranker.memory
        evidence, given = judge.evidence, clues.given[: min(head.given, TAGS_READ)]
        read_terms(ranker.contents, step.index, ranker.search.terms)
        query = Query(head.user, head.resource, head.time, given, head.min_people, 0)
        open_case(state, memory, query, False, clues.completions[: 2 * (head.typed > 0)], evidence)
        if head.min_people > 1:
            reread(state, memory, clues, self.partners, evidence)
        else:
            recall(state, memory, evidence)
        _gather(ranker, ranker.desk, state, step.index, False)
        score(judge, state, 0)
        tags = evidence.candidates.tags[: evidence.candidates.head.listed]
        offer(clues, tags, judge.run.chances, True)


@entry
def recount(state: Folksonomy, memory: Memory, posts: NDArray[np.int32], step: int) -> None:
    keep_pace(state, memory)
    for number in posts:
        count(state, memory, number, step, False)
