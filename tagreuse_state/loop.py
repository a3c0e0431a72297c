"""The compiled predict-then-update loop."""

from typing import Any, NamedTuple

from tagreuse_state.compiled.binding import Bound, bound, visit
from tagreuse_state.compiled.bundles import by_value
from tagreuse_state.compiled.helper import LEARNING, RANKING, Board, board_for, finish, hand_over
from tagreuse_state.compiled.jit import entry
from tagreuse_state.compiled.table import find, pair_key
from tagreuse_state.memory.folksonomy import Folksonomy
from tagreuse_state.memory.learning import record, remember, share, time_of
from tagreuse_state.memory.lookahead import POSTS_AHEAD, Guesses, look_ahead
from tagreuse_state.memory.names import intern
from tagreuse_state.posts import HELD_OUT, SCORED, Columns
from tagreuse_state.ranking import NO_TAGS, Query, Rankings

_WORTH_A_HELPER = 32


class Visitors(NamedTuple):
    each: list[tuple[Any, ...]]
    aside: bool
    """Whether the first shares nothing with the others."""
    helped: bool


@by_value
class Step(NamedTuple):
    """One post's turn."""

    query: Query
    post: int
    """Its row in the folksonomy: the answer, for learning once the ranking is made."""
    index: int  # type: ignore[assignment]
    """Its place in the batch."""
    slot: int
    """Its place in the rankings, or -1 if it isn't scored here."""
    rankings: Rankings
    board: Board
    """What is handed over for `LEARNING` may read only what later posts don't change."""


def blank_step(rankings: Rankings, board: Board) -> Step:
    return Step(Query(0, 0, 0.0, NO_TAGS, 0, 0), 0, 0, 0, rankings, board)


def advance(
    state: Folksonomy,
    visitors: Visitors,
    batch: Columns,
    shard: tuple[int, int],
    start: int,
    rankings: Rankings,
) -> tuple[int, int, int]:
    """Take the batch's posts from `start` up to its end or its next edit, as one of some shards.

    Return where it stopped, how many of the rankings it filled, and the post to be replaced, or 0.
    """
    with board_for(visitors.helped and len(batch.times) - start >= _WORTH_A_HELPER) as board:
        blank = blank_step(rankings, board)
        rows, guesses = bound(visitors.each, state, blank), Guesses.for_batch(batch)
        return _advance(state, rows, visitors.aside, batch, shard, start, blank, guesses)


@entry
def _advance(
    state: Folksonomy,
    visitors: Bound,
    aside: bool,
    batch: Columns,
    shard: tuple[int, int],
    start: int,
    blank: Step,
    guesses: Guesses,
) -> tuple[int, int, int]:
    rankings, board, slots = blank.rankings, blank.board, 0
    ours, shards = shard
    for index in range(start, len(batch.times)):
        if not index % POSTS_AHEAD:
            look_ahead(state, batch, index, guesses)
        user = intern(state.text, state.users, batch.users, index)
        resource = intern(state.text, state.resources, batch.resources, index)
        learned = not batch.flags[index] & HELD_OUT
        earlier = find(state.posts, pair_key(user, resource))
        if earlier and learned:
            finish(board, LEARNING)
            return index, slots, earlier
        number = record(state, batch, index, user, resource)
        post = state.posts.rows[number]

        slot = -1
        if post.flags & SCORED and (number - 1) % shards == ours:
            slot = slots
            slots += 1
            about = rankings.posts[slot]
            about.post, about.size = number, post.size
            about.history = state.users.rows[user].posts
            about.resource_posts = state.resources.rows[resource].posts
        query = Query(user, resource, time_of(state.assignments, post), blank.query.given, 0, 0)
        step = Step(query, number, index, slot, rankings, board)
        for visitor in range(len(visitors)):
            if aside and not visitor and slot >= 0:
                hand_over(board, RANKING, visitors[visitor], state, step)
            else:
                visit(visitors[visitor], state, step)
        finish(board, RANKING)

        if learned:
            remember(state, number)
            share(state, number, 1)
    finish(board, LEARNING)
    return len(batch.times), slots, 0
