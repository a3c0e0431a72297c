"""PITF's factors, and BPR training on them as posts arrive.

Everything here follows the public posts alone, random numbers included, so a private post can't
change what anyone else is offered.
"""

import math
from typing import NamedTuple

import numpy as np

from tagreuse_state.compiled.jit import inlined, kernel
from tagreuse_state.compiled.lanes import load, store, total
from tagreuse_state.compiled.table import (
    Row,
    Table,
    append,
    edit,
    find,
    find_or_add,
    new_table,
    row_type,
    scramble,
)
from tagreuse_state.memory.folksonomy import Folksonomy
from tagreuse_state.memory.learning import carries, paired_uses, uses_of
from tagreuse_state.posts import PRIVATE

FRESH_DRAWS = 8
"""Steps on each new assignment, before its `draws` steps that rehearse any."""
MOST_REHEARSING = 32
"""A post with more tags than this brings no more rehearsal."""
_INITIAL_RANGE = 0.5
# Training waits mostly for memory. So rehearsal goes through `_RUN` adjacent assignments at a time,
# and all the steps that a post brings draw their rivals from a `_POOL` of tags.
_RUN = 4
_POOL = 256
_RUNAWAY = 100
"""A lead that only too high a rate brings about. Halving the factors then averts an overflow."""


class Factors(NamedTuple):
    """The first three are keyed by the folksonomy's rows."""

    users: Table
    resources: Table
    tags: Table
    examples: Table
    """The assignments that were learned, in order."""

    @classmethod
    def of_length(cls, length: int) -> Factors:
        vector = "f4", (length,)
        plain = row_type(key="i8", vector=vector)
        tag = row_type(key="i8", with_user=vector, with_resource=vector)
        return cls(*map(new_table, [plain, plain, tag, row_type(use="i4")]))


class Training(NamedTuple):
    draws: int
    rivals: int
    rate: float
    regularisation: float
    seed: int


@inlined
def affinity(user: Row, resource: Row, tag: Row) -> float:
    """U[u]·TU[i] + R[r]·TR[i]"""
    return total(
        load(user.vector) * load(tag.with_user) + load(resource.vector) * load(tag.with_resource)
    )


@inlined
def _uniform(seed: int) -> float:
    return (scramble(seed) & (1 << 53) - 1) / (1 << 53)


@inlined
def _any_row(table: Table, seed: int) -> int:
    return 1 + ((scramble(seed) & 0xFFFFFFFF) * int(table.head.used - 1) >> 32)


@kernel
def learn(factors: Factors, training: Training, state: Folksonomy, post: Row) -> None:
    """Train on a public post, and on a sample of earlier assignments that favours recent ones."""
    examples = factors.examples
    for use in uses_of(post):
        examples.rows[append(examples, 1)].use = use
    seed = scramble(scramble(training.seed) + examples.head.used)
    introduce(factors, training, state, post, seed)
    count = examples.head.used - 1
    for draw in range(min(post.size, MOST_REHEARSING) * training.draws):
        age = int(count * _uniform(~seed - draw // _RUN) ** 2) + draw % _RUN
        _step(factors, training, state, examples.rows[count - age % count].use, seed, ~draw)


@kernel
def introduce(
    factors: Factors, training: Training, state: Folksonomy, post: Row, seed: int
) -> None:
    """Give the post's user, resource and tags factors if they have none, and train on it."""
    find_or_add(factors.users, post.user)
    find_or_add(factors.resources, post.resource)
    for use in uses_of(post):
        next_row = factors.tags.head.used
        if find_or_add(factors.tags, state.assignments.rows[use].tag) == next_row:
            tag, tag_seed = factors.tags.rows[next_row], scramble(training.seed << 32 | next_row)
            for place in range(len(tag.with_user)):
                tag.with_user[place] = _INITIAL_RANGE * (_uniform(tag_seed + place) - 0.5)
                tag.with_resource[place] = _INITIAL_RANGE * (_uniform(~tag_seed - place) - 0.5)
    for draw in range(post.size * FRESH_DRAWS):
        use = post.first_assignment + draw % post.size
        _step(factors, training, state, use, seed, draw)


@inlined
def _popular_tag(factors: Factors, assignments: Table, seed: int) -> int:
    """A tag drawn in proportion to its uses, or 0."""
    example = factors.examples.rows[_any_row(factors.examples, seed)]
    return find(factors.tags, assignments.rows[example.use].tag)


@kernel
def _step(
    factors: Factors, training: Training, state: Folksonomy, use: int, seed: int, draw: int
) -> None:
    """Ascend ln sigmoid(the assignment's score − that of a tag outside its post).

    That tag is the best-scoring of several drawn. One drawn blindly is nearly always beaten
    already, and teaches nothing.
    """
    assignment = state.assignments.rows[use]
    post = state.posts.rows[assignment.post]
    if not assignment.tag or post.flags & PRIVATE:  # deleted or made private since
        return
    user = edit(factors.users, find(factors.users, post.user))
    resource = edit(factors.resources, find(factors.resources, post.resource))
    strongest, rival_score = 0, -np.inf
    start = scramble(seed ^ draw << 32)
    for number in range(training.rivals):
        in_pool = seed + (start + number * (start >> 32 | 1)) % _POOL
        row = _any_row(factors.tags, in_pool)
        if number == 1:
            row = _popular_tag(factors, state.assignments, in_pool)
        drawn = factors.tags.rows[row]
        score = affinity(user, resource, drawn)
        beats = score > rival_score and row and drawn.key != assignment.tag
        if beats and not carries(state.assignments, paired_uses(post), drawn.key):
            strongest, rival_score = row, score
    if not strongest:
        return
    tag = edit(factors.tags, find(factors.tags, assignment.tag))
    rival = edit(factors.tags, strongest)
    lead = affinity(user, resource, tag) - rival_score
    step = training.rate / (1 + math.exp(lead))
    keep = 1 - training.rate * training.regularisation if abs(lead) < _RUNAWAY else 0.5
    _ascend(user.vector, tag.with_user, rival.with_user, step, keep)
    _ascend(resource.vector, tag.with_resource, rival.with_resource, step, keep)


@inlined
def _ascend(context: Row, tag: Row, rival: Row, step: float, keep: float) -> None:
    pull, right, wrong = load(context), load(tag), load(rival)
    store(context, pull * keep + (right - wrong) * step)
    store(tag, right * keep + pull * step)
    store(rival, wrong * keep - pull * step)
