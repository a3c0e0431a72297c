"""What other people's posts have to say of a case.

`recall` copies that from the ranker's memory. But its shortlists have everybody's tags mixed in,
where a rare one can crowd out a shared one. So under a threshold `reread` makes them afresh, from
the posts and counts that the user may see.
"""

import numpy as np
from numpy.typing import NDArray

from tagreuse_state.algorithms.adaptive.evidence import (
    FIRST_EARLIER,
    FIRST_GIVEN,
    FIRST_WORD,
    GIVEN_FOLLOWED,
    POPULAR,
    POSTS_COMPARED,
    RESOURCE,
    Evidence,
)
from tagreuse_state.algorithms.adaptive.memory import (
    RESOURCE_POSTS_READ,
    SHORTLIST,
    TAGS_READ,
    Memory,
    first_uses,
    pair_row,
    place_in,
)
from tagreuse_state.compiled.jit import inlined, kernel
from tagreuse_state.compiled.table import Row, Rows, find
from tagreuse_state.memory.candidates import follow_pair
from tagreuse_state.memory.folksonomy import Folksonomy
from tagreuse_state.memory.learning import uses_of
from tagreuse_state.memory.postings import Postings, latest_mention
from tagreuse_state.memory.threshold import is_shared, own_tag
from tagreuse_state.memory.words import LONGEST_PHRASE, as_key, extended
from tagreuse_state.posts import PRIVATE
from tagreuse_state.suggesting.clues import Clues, is_known

_MENTIONS_READ = 48
"""Of each word: this many of the user's own, and as many of other people's."""
_MENTIONS_SEARCHED = 4096
_POSTS_SAMPLED = 4


@kernel
def recall(state: Folksonomy, memory: Memory, title: Rows, evidence: Evidence) -> None:
    case, lists = evidence.case, evidence.lists
    resource = state.resources.rows[case.resource]
    case.resource_assignments, case.clock = resource.assignments, memory.everyone.rows[1].clock
    _copy(memory.resources.rows[case.resource], resource.posts, lists[RESOURCE])
    _copy(memory.everyone.rows[1], 0, lists[POPULAR])
    for rank in range(case.posts_read):
        evidence.imitated[rank] = memory.posts.rows[evidence.history[rank]].imitated
        if rank < POSTS_COMPARED:
            earlier = state.posts.rows[evidence.history[rank]].resource
            people = state.resources.rows[earlier].posts
            _copy(memory.resources.rows[earlier], people, lists[FIRST_EARLIER + rank])
    for place in range(min(case.given, GIVEN_FOLLOWED)):
        _copy(memory.tags.rows[evidence.candidates.tags[place]], 0, lists[FIRST_GIVEN + place])

    case.others, number = 0, memory.resources.rows[case.resource].latest_post
    while number and case.others < RESOURCE_POSTS_READ:
        post, number = state.posts.rows[number], memory.posts.rows[number].previous
        _read_post(state, case, post, evidence.others[case.others])
        case.others += post.size > 0

    case.named = 0
    for first in range(len(title)):
        word = memory.words.rows[find(memory.words, as_key(title[first].hash))]
        _copy(word, word.posts, lists[FIRST_WORD + first])
        phrase = 0
        for last in range(first, min(first + LONGEST_PHRASE, len(title))):
            phrase = extended(phrase, title[last])
            tag = memory.names.rows[find(memory.names, as_key(phrase))].tag
            if tag:
                evidence.named[case.named] = tag
                case.named += 1


@kernel
def reread(
    state: Folksonomy, memory: Memory, clues: Clues, title: Rows, evidence: Evidence
) -> None:
    case, lists, postings = evidence.case, evidence.lists, clues.postings
    # Only the posts of the most popular tags, and the user's own, can be counted quickly.
    case.clock = memory.users.rows[case.user].posts
    for place, tag in enumerate(clues.popular):
        lists[POPULAR].tags[place] = tag
        case.clock += state.tags.rows[tag].posts - own_tag(state, case, tag).public_count
    for place in range(min(case.given, GIVEN_FOLLOWED)):
        _list_partners(state, case, evidence.candidates.tags[place], lists[FIRST_GIVEN + place])
    for index in range(len(title)):
        _list_followers(
            state, memory, clues, title[index].hash, evidence, lists[FIRST_WORD + index]
        )
    case.named = clues.head.named * (len(title) > 0)
    for place in range(case.named):
        evidence.named[place] = clues.named[place]

    for rank in range(case.posts_read):
        post = state.posts.rows[evidence.history[rank]]
        earlier = post.resource * is_known(state, postings, case, post.resource)
        evidence.imitated[rank] = _share_of_others(state, case, post) if earlier else -1
        if rank < POSTS_COMPARED:
            _list_resource(
                state, postings, earlier, _POSTS_SAMPLED, evidence, lists[FIRST_EARLIER + rank]
            )
    case.resource_assignments = _list_resource(
        state, postings, case.resource, RESOURCE_POSTS_READ, evidence, lists[RESOURCE]
    )


@inlined
def _copy(shortlist: Row, posts: int, into: Row) -> None:
    into.posts = posts
    for place in range(SHORTLIST):
        into.tags[place], into.counts[place] = shortlist.tags[place], shortlist.counts[place]


@inlined
def _empty(shortlist: Row) -> None:
    shortlist.posts = 0
    for place in range(SHORTLIST):
        shortlist.tags[place] = shortlist.counts[place] = 0


@inlined
def _keep(shortlist: Row, tag: int, count: int) -> None:
    weakest = place_in(shortlist.tags, shortlist.counts, tag)
    if count > shortlist.counts[weakest]:
        shortlist.tags[weakest], shortlist.counts[weakest] = tag, count


@inlined
def _read_post(state: Folksonomy, case: Row, post: Row, into: Row) -> int:
    """Note a post's shared tags, and return how many it has. It may since have become private."""
    public, size = not post.flags & PRIVATE, 0
    for use in uses_of(post):
        tag = state.assignments.rows[use].tag
        if public and is_shared(state, case, tag):
            if size < TAGS_READ:
                into.tags[size] = tag
            size += 1
    into.user, into.size = post.user * public, size
    return size


@inlined
def _share_of_others(state: Folksonomy, case: Row, post: Row) -> float:
    """The share of one of the user's posts' tags that others gave the resource too."""
    found, own = 0, not post.flags & PRIVATE
    for use in first_uses(post):
        tag = state.assignments.rows[use].tag
        if is_shared(state, case, tag):
            found += pair_row(state.resource_tags, post.resource, tag).count > own
    return found / len(first_uses(post))


@kernel
def _list_resource(
    state: Folksonomy, postings: Postings, resource: int, posts: int, evidence: Evidence, into: Row
) -> int:
    """Return how many assignments it has, and leave some of its latest posts in `others`."""
    case, assignments = evidence.case, 0
    _empty(into)
    row = state.resources.rows[resource].latest_tag
    while row:
        there = state.resource_tags.rows[row]
        if there.count and is_shared(state, case, there.tag):
            assignments += there.count
            _keep(into, there.tag, there.count)
        row = there.next

    case.others = read = 0
    number = postings.resources.rows[resource].latest
    while number and case.others < posts:
        size = _read_post(state, case, state.posts.rows[number], evidence.others[case.others])
        case.others, read = case.others + (size > 0), read + size
        number = postings.posts.rows[number].previous
    # The posts not read are taken to be of one size with those that are.
    into.posts = case.others * assignments // max(read, 1)
    return assignments


@kernel
def _list_partners(state: Folksonomy, case: Row, tag: int, into: Row) -> None:
    _empty(into)
    row = state.tags.rows[tag].latest_pair * is_shared(state, case, tag)
    while row:
        partner, together, row = follow_pair(state.tag_pairs, row, tag)
        if is_shared(state, case, partner):
            _keep(into, partner, together)


@kernel
def _list_followers(
    state: Folksonomy, memory: Memory, clues: Clues, word: int, evidence: Evidence, into: Row
) -> None:
    """The tags of the latest posts with this word in their title.

    Other people's count once `min_people` have had the word, and as many posts had the tag with it.
    Or a title would give away what one or two of them said of its resource.
    """
    case, mentions = evidence.case, clues.postings.mentions.rows
    votes, voted = clues.scratch.marks, clues.scratch.tags
    read, users = evidence.others[0], evidence.others[1:]  # The resource's posts come later.
    row = find(memory.words, as_key(word))
    people = int(pair_row(memory.user_words, case.user, row).posts > 0)
    mention = latest_mention(clues.postings, word, 0)
    listed = others = 0
    _empty(into)
    for _ in range(_MENTIONS_SEARCHED * (memory.words.rows[row].people >= case.min_people)):
        if not mention or into.posts == _MENTIONS_READ:
            break
        post, mention = state.posts.rows[mentions[mention].post], mentions[mention].previous
        if post.user != case.user and _read_post(state, case, post, read):
            into.posts += 1
            for tag in read.tags[: read.size]:
                listed = _vote(votes, voted, listed, tag)
            if others < min(case.min_people, len(users)) and not _among(users[:others], post.user):
                users[others].user = post.user
                others += 1
    known = people + others >= case.min_people
    into.posts *= known
    kept = 0
    for tag in voted[:listed]:
        votes[tag] *= known and votes[tag] >= case.min_people
        voted[kept] = tag
        kept += votes[tag] > 0

    mention, most = latest_mention(clues.postings, word, case.user), into.posts + _MENTIONS_READ
    while mention and into.posts < most and case.user:
        post, mention = state.posts.rows[mentions[mention].post], mentions[mention].previous_own
        into.posts += post.size > 0
        for use in first_uses(post):
            kept = _vote(votes, voted, kept, state.assignments.rows[use].tag)
    for tag in voted[:kept]:
        _keep(into, tag, votes[tag])
        votes[tag] = 0


@inlined
def _vote(votes: NDArray[np.int32], voted: NDArray[np.int32], listed: int, tag: int) -> int:
    votes[tag] += 1
    voted[listed] = tag
    return listed + int(votes[tag] == 1)


@inlined
def _among(posts: Rows, user: int) -> bool:
    found = False
    for post in posts:
        found |= post.user == user
    return found
