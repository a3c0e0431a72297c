"""What other people's posts have to say of a case.

`recall` copies that from the ranker's memory. But its shortlists have everybody's tags mixed in,
where a rare one can crowd out a shared one. So under a threshold `reread` makes them afresh, from
the posts and counts that the user may see.
"""

from tagreuse_state.algorithms.adaptive.evidence import (
    FIRST_EARLIER,
    FIRST_GIVEN,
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
from tagreuse_state.algorithms.adaptive.partners import Partners, list_partners
from tagreuse_state.compiled.jit import inlined, kernel
from tagreuse_state.compiled.table import Row
from tagreuse_state.memory.folksonomy import Folksonomy
from tagreuse_state.memory.learning import uses_of
from tagreuse_state.memory.postings import Postings
from tagreuse_state.memory.threshold import is_shared, own_tag, public_posts
from tagreuse_state.posts import PRIVATE
from tagreuse_state.suggesting.clues import Clues, is_known

_POSTS_SAMPLED = 4


@kernel
def recall(state: Folksonomy, memory: Memory, evidence: Evidence) -> None:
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


@kernel
def reread(
    state: Folksonomy, memory: Memory, clues: Clues, partners: Partners, evidence: Evidence
) -> None:
    case, lists, postings = evidence.case, evidence.lists, clues.postings
    # Only the posts of the most popular tags, and the user's own, can be counted quickly.
    case.clock = memory.users.rows[case.user].posts
    for place, tag in enumerate(clues.popular):
        lists[POPULAR].tags[place] = tag
        case.clock += public_posts(state, case, tag) - own_tag(state, case, tag).public_count
    for place in range(min(case.given, GIVEN_FOLLOWED)):
        _empty(lists[FIRST_GIVEN + place])
        given = evidence.candidates.tags[place]
        list_partners(state, case, partners, given, lists[FIRST_GIVEN + place])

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
