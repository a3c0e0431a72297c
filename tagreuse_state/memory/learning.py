"""Adding a post to the folksonomy."""

import math

from tagreuse_state.compiled.jit import inlined
from tagreuse_state.compiled.table import Row, Table, append, edit, find_or_add, pair_key
from tagreuse_state.limits import FREE_PAIRS, PAIRED_IF_WIDE, PAIRS_PER_ASSIGNMENT, WIDE_ABOVE
from tagreuse_state.memory.activation import fold_uses
from tagreuse_state.memory.folksonomy import FOLD_AFTER, Folksonomy
from tagreuse_state.memory.names import hold, intern
from tagreuse_state.posts import HELD_OUT, LIVE, PRIVATE, RAISED, SCORED, WIDE, Columns, Texts


@inlined
def record(state: Folksonomy, batch: Columns, index: int, user: int, resource: int) -> int:
    """Write a post down, without counting it yet, and return its row."""
    if batch.flags[index] & HELD_OUT:
        number = append(state.posts, 1)
    else:
        number = find_or_add(state.posts, pair_key(user, resource))
    post = state.posts.rows[number]
    post.user = hold(state.users, user)
    post.resource = hold(state.resources, resource)
    flags, time = batch.flags[index], batch.times[index]
    if flags & (RAISED | HELD_OUT):
        time = max(time, state.users.rows[user].latest_time)
    post.time = time
    for field in range(len(batch.phrases)):
        post.phrases[field] = hold_phrase(state.text, state.phrases, batch.phrases[field], index)
    post.first_assignment = state.assignments.head.used
    for listed in range(batch.tag_starts[index], batch.tag_starts[index + 1]):
        tag = intern(state.text, state.tags, batch.tags, listed)
        if state.tags.rows[tag].references >= 0:
            assignment = state.assignments.rows[append(state.assignments, 1)]
            assignment.tag = hold(state.tags, tag)
            assignment.spelling = hold_phrase(state.text, state.phrases, batch.spellings, listed)
            assignment.post = number
            assignment.time = time if flags & LIVE else math.floor(time)
            post.size += 1
            state.tags.rows[tag].references *= -1  # Marks it as listed, to spot a repeat at once.
    for use in uses_of(post):
        state.tags.rows[state.assignments.rows[use].tag].references *= -1
    post.flags = flags & (SCORED | HELD_OUT | PRIVATE) | WIDE * is_wide(state, post)
    return number


@inlined
def is_wide(state: Folksonomy, post: Row) -> bool:
    allowed = FREE_PAIRS + PAIRS_PER_ASSIGNMENT * state.assignments.head.used
    return bool(post.size > WIDE_ABOVE or state.tag_pairs.head.used > allowed)


@inlined
def time_of(assignments: Table, post: Row) -> float:
    """The time at which the post counts."""
    time: float = assignments.rows[post.first_assignment].time
    return time


@inlined
def uses_of(post: Row) -> range:
    """The post's rows in `assignments`."""
    return range(post.first_assignment, post.first_assignment + post.size)


@inlined
def paired_uses(post: Row) -> range:
    """Those of them that count as occurring together."""
    size = min(post.size, PAIRED_IF_WIDE) if post.flags & WIDE else post.size
    return range(post.first_assignment, post.first_assignment + size)


@inlined
def carries(assignments: Table, uses: range, tag: int) -> bool:
    for use in uses:  # noqa: SIM110 (numba has no generator expressions)
        if assignments.rows[use].tag == tag:
            return True
    return False


@inlined
def hold_phrase(text: Table, phrases: Table, texts: Texts, index: int) -> int:
    if texts.starts[index] == texts.starts[index + 1]:
        return 0
    return hold(phrases, intern(text, phrases, texts, index))


@inlined
def remember(state: Folksonomy, number: int) -> None:
    """Add a post to its user's memory, as the latest."""
    post = edit(state.posts, number)
    user = edit(state.users, post.user)
    for use in uses_of(post):
        assignment = edit(state.assignments, use)
        row = find_or_add(state.user_tags, pair_key(post.user, assignment.tag))
        user_tag = edit(state.user_tags, row)
        if not user_tag.count:
            user_tag.tag = assignment.tag
            user_tag.first_post = user.posts
            user_tag.next, user.latest_tag = user.latest_tag, row
            user.tags += 1
        user_tag.count += 1
        user_tag.last_post = user.posts
        user_tag.position = use - post.first_assignment
        assignment.previous_use, user_tag.latest_use = user_tag.latest_use, use
        if user_tag.count % FOLD_AFTER == 0:
            fold_uses(state.assignments, state.folds, user_tag)
        if not post.flags & PRIVATE:
            user_tag.public_count += 1
            if user_tag.public_count == 1:
                edit(state.tags, assignment.tag).users += 1
    post.previous, user.latest_post = user.latest_post, number
    user.latest_time = max(user.latest_time, time_of(state.assignments, post))
    user.posts += 1


@inlined
def share(state: Folksonomy, number: int, step: int) -> None:
    """Count a post in the tables that all users read (step 1), or take it out (step -1)."""
    post = state.posts.rows[number]
    if post.flags & PRIVATE:
        return
    resource = edit(state.resources, post.resource)
    resource.posts += step
    resource.assignments += step * post.size
    paired = 0 if state.tag_pairs.head.idle else paired_uses(post).stop
    for use in uses_of(post):
        assignment = state.assignments.rows[use]
        tag = edit(state.tags, assignment.tag)
        if step > 0 and (not tag.posts or use < tag.first_use):
            tag.first_use = use
        elif step < 0 and use == tag.first_use:
            tag.first_use = 0  # `revision` finds the next.
        tag.posts += step
        if state.resource_tags.head.idle:
            continue

        row = find_or_add(state.resource_tags, pair_key(post.resource, assignment.tag))
        resource_tag = edit(state.resource_tags, row)
        if not resource_tag.tag:
            resource_tag.tag = assignment.tag
            resource_tag.next, resource.latest_tag = resource.latest_tag, row
        tag.resources += (resource_tag.count + step > 0) - (resource_tag.count > 0)
        resource_tag.count += step
        if not resource_tag.count:
            resource_tag.key = resource_tag.tag = 0

        for earlier in range(post.first_assignment, use * (use < paired)):
            other = state.assignments.rows[earlier].tag
            _count_pair(state.tags, state.tag_pairs, assignment.tag, other, step)


@inlined
def tag_pair_key(one: int, other: int) -> int:
    return pair_key(min(one, other), max(one, other))


@inlined
def _count_pair(tags: Table, tag_pairs: Table, one: int, other: int, step: int) -> None:
    next_row = tag_pairs.head.used
    row = find_or_add(tag_pairs, tag_pair_key(one, other))
    edit(tag_pairs, row).count += step
    if row == next_row:
        chain_pair(tags, tag_pairs, row)


@inlined
def chain_pair(tags: Table, tag_pairs: Table, row: int) -> None:
    pair = tag_pairs.rows[row]
    lower, higher = edit(tags, pair.key >> 32), edit(tags, pair.key & 0xFFFFFFFF)
    pair.next_of_lower, lower.latest_pair = lower.latest_pair, row
    pair.next_of_higher, higher.latest_pair = higher.latest_pair, row
    lower.pairs += 1
    higher.pairs += 1
