"""Measuring the candidates' features. The kernels run in this order, each building on the last."""

import math

from tagreuse_state.algorithms.adaptive.ballots import ones
from tagreuse_state.algorithms.adaptive.evidence import (
    FIRST_EARLIER,
    POSTS_COMPARED,
    RESOURCE,
    Evidence,
    zero,
)
from tagreuse_state.algorithms.adaptive.memory import (
    SHORTLIST,
    TAGS_READ,
    Memory,
    first_uses,
    heat,
    pair_row,
)
from tagreuse_state.compiled.jit import inlined, kernel
from tagreuse_state.compiled.lanes import prefetch
from tagreuse_state.compiled.table import Row, Rows, expect, expect_row, pair_key
from tagreuse_state.memory.candidates import spread
from tagreuse_state.memory.folksonomy import Folksonomy
from tagreuse_state.memory.learning import time_of
from tagreuse_state.memory.threshold import is_shared, own_tag, public_posts

_TELLING_SHARE = 0.04
_TINY = 1e-30


@kernel
def fetch_counts(state: Folksonomy, memory: Memory, evidence: Evidence) -> None:
    """Start fetching the candidates' rows, so that the waits for memory overlap."""
    case, tags = evidence.case, evidence.candidates.tags[: evidence.candidates.head.listed]
    for tag in tags:
        expect(state.user_tags, pair_key(case.user, tag))
        prefetch(state.tags.rows, tag)
    for tag in tags:
        expect_row(state.user_tags, pair_key(case.user, tag))
        prefetch(memory.tags.rows, tag)
        if evidence.lists[RESOURCE].posts:
            expect(state.resource_tags, pair_key(case.resource, tag))


@kernel
def measure_counts(state: Folksonomy, memory: Memory, evidence: Evidence) -> None:
    """How often the user, the resource and everyone have had each tag."""
    case, occasion = evidence.case, evidence.occasion
    people_there, clock = evidence.lists[RESOURCE].posts, case.clock
    occasion.one, occasion.given, occasion.history = 1, case.given, case.posts
    occasion.resource_posts, occasion.untagged = people_there, people_there == 0
    for place in range(evidence.candidates.head.listed):
        tag, it = evidence.candidates.tags[place], evidence.of_tags[place + 1]
        own, shared = own_tag(state, case, tag), is_shared(state, case, tag)
        uses = own.public_count if case.public else own.count
        it.own, it.uses, it.older_uses, it.use_rate = uses > 0, uses, uses, uses / (case.posts + 1)
        if people_there and shared:
            there = pair_row(state.resource_tags, case.resource, tag).count
            it.on_resource, it.resource_count = there > 0, there
            it.resource_share = there / case.resource_assignments
            it.resource_rate = there / people_there
            occasion.agreement = max(occasion.agreement, there / (people_there + 1))
            occasion.familiarity += it.own * it.resource_share
        counts, notes = state.tags.rows[tag], memory.tags.rows[tag]
        it.adoption = (notes.adopted + 0.2) / (notes.shown + 5)
        it.length, it.resources = counts.text_length, counts.resources
        if counts.posts and shared:
            it.popularity = counts.posts / (clock + 10)
            it.people = counts.users - (own.public_count > 0)
            it.posts_per_person = counts.posts / counts.users - 1
            it.posts_per_resource = counts.posts / counts.resources - 1
            it.capitals = notes.capitalised / counts.posts
            it.heat = heat(notes, memory.everyone.rows[1].clock)
        elif own.public_count and not shared:
            it.popularity = own.public_count / (clock + 10)
            it.posts_per_person = own.public_count - 1
            it.capitals = state.assignments.rows[own.latest_use].spelling > 0


@kernel
def measure_others(memory: Memory, evidence: Evidence) -> None:
    """Who gave the resource each tag, and how lately."""
    of_tags, places = evidence.of_tags, evidence.candidates.places
    own_norm = _TINY
    for place in range(evidence.candidates.head.listed):
        own_norm += of_tags[place + 1].uses * of_tags[place + 1].uses
    lately_sum, likeness_sum = _TINY, 0.02
    for rank in range(evidence.case.others):
        post = evidence.others[rank]
        peer, dot, norm = memory.users.rows[post.user], 0.0, _TINY
        for place in range(SHORTLIST):
            uses = float(peer.counts[place])
            dot += uses * of_tags[places[peer.tags[place]]].uses
            norm += uses * uses
        likeness = dot * dot / (norm * own_norm)
        lately_sum += 1 / (rank + 1)
        likeness_sum += likeness
        for place in range(min(post.size, TAGS_READ)):
            it = of_tags[places[post.tags[place]]]
            it.resource_lately += 1 / (rank + 1)
            it.resource_alone += 1 / post.size
            it.from_peers += likeness
    for place in range(evidence.candidates.head.listed):
        of_tags[place + 1].resource_lately /= lately_sum
        of_tags[place + 1].from_peers /= likeness_sum


@kernel
def measure_history(state: Folksonomy, memory: Memory, evidence: Evidence) -> None:
    """How lately the user used each tag, and how given they are to reuse and to imitation."""
    case, occasion = evidence.case, evidence.occasion
    of_tags, places = evidence.of_tags, evidence.candidates.places
    fast_sum = slow_sum = time_sum = _TINY
    by_time = 0.0
    # A user's imitation starts at 0.4, with the weight of an eighth of a post.
    occasion.imitation = occasion.imitation_lately = 0.05
    fast_chances = slow_chances = 0.125
    for rank in range(case.posts_read):
        number = evidence.history[rank]
        post, notes = state.posts.rows[number], memory.posts.rows[number]
        fast, slow = 1 / ((rank + 1) * (rank + 1)), 1 / (rank + 2)
        by_time = 1 / math.sqrt(max(case.time - time_of(state.assignments, post), 0.0) + 1)
        fast_sum += fast
        slow_sum += slow
        time_sum += by_time
        occasion.haste = max(occasion.haste, by_time)
        occasion.reuse += slow * notes.reused
        occasion.reuse_lately += fast * notes.reused
        occasion.invention += slow * notes.invented
        occasion.size += slow * post.size
        if evidence.imitated[rank] >= 0:
            occasion.imitation += slow * evidence.imitated[rank]
            occasion.imitation_lately += fast * evidence.imitated[rank]
            slow_chances += slow
            fast_chances += fast
        for use in first_uses(post):
            it = of_tags[places[state.assignments.rows[use].tag]]
            it.older_uses -= 1
            it.closeness = max(it.closeness, 1 / (rank + 1))
            it.by_posts_fast += fast
            it.by_posts += slow
            it.by_time += by_time
            it.alone += slow / post.size
            it.picked_up += 4 * slow * max(evidence.imitated[rank], 0.0)
            if not rank:
                it.in_last_post = 1
                occasion.last_fit += it.on_resource / post.size
    occasion.reuse /= slow_sum
    occasion.reuse_lately /= fast_sum
    occasion.invention /= slow_sum
    occasion.size /= slow_sum
    occasion.imitation /= slow_chances
    occasion.imitation_lately /= fast_chances

    # The posts not read are taken to be of one rhythm with those that are.
    older = 2 * by_time / (1 + math.sqrt(case.posts / max(case.posts_read, 1)))
    time_sum += older * (case.posts - case.posts_read)
    for place in range(evidence.candidates.head.listed):
        it = of_tags[place + 1]
        it.by_posts_fast /= fast_sum
        it.by_posts /= slow_sum
        it.alone /= slow_sum
        it.by_time += older * it.older_uses
        it.by_time_share = it.by_time / time_sum


@kernel
def measure_precedents(state: Folksonomy, signatures: Rows, title: int, evidence: Evidence) -> None:
    """What the user said on occasions like this. `title` is the title's `signature`."""
    case, of_tags, places = evidence.case, evidence.of_tags, evidence.candidates.places
    norm = _TINY
    for place in range(evidence.candidates.head.listed):
        tag = evidence.candidates.tags[place]
        norm += of_tags[place + 1].resource_count * _rarity(state, case, tag)
    similar_sum, lately_sum, title_words = 0.02, 0.02, ones(title)
    for rank in range(min(case.posts_read, POSTS_COMPARED)):
        number, slow = evidence.history[rank], 1 / (rank + 2)
        post = state.posts.rows[number]
        # The squared cosine of the two resources' tags, with rare tags weighing more. Where other
        # people's tags may not be seen, the user's own stand for the earlier resource.
        other = evidence.lists[FIRST_EARLIER + rank]
        people, visible = other.posts, other.posts > 0
        dot, other_norm = 0.0, _TINY
        for place in range(SHORTLIST if visible else min(post.size, SHORTLIST)):
            if visible:
                tag, there = other.tags[place], other.counts[place]
            else:
                tag, there, people = state.assignments.rows[post.first_assignment + place].tag, 1, 1
            if there:
                it, rarity = of_tags[places[tag]], _rarity(state, case, tag)
                dot += rarity * math.sqrt(there * it.resource_count)
                other_norm += rarity * there
                it.from_earlier += there / (people + 1)
        similarity = dot * dot / (norm * other_norm)
        similar_sum += similarity
        lately_sum += similarity * slow
        overlap = ones(signatures[number].title & title) / (title_words + 1) if title else 0.0
        given = 0
        for use in first_uses(post):
            given += 0 < places[state.assignments.rows[use].tag] <= case.given
        for use in first_uses(post):
            it = of_tags[places[state.assignments.rows[use].tag]]
            it.on_similar += similarity
            it.on_similar_lately += similarity * slow
            it.on_similar_title += 4 * slow * overlap * overlap
            it.own_with_given += slow * given
            it.from_earlier = max(it.from_earlier - 1 / (people + 1), 0.0)  # not the user's own
    for place in range(evidence.candidates.head.listed):
        of_tags[place + 1].on_similar /= similar_sum
        of_tags[place + 1].on_similar_lately /= lately_sum


@kernel
def measure_relations(state: Folksonomy, memory: Memory, evidence: Evidence) -> None:
    """How each tag goes with the resource's tags, the user's and those typed."""
    case, candidates = evidence.case, evidence.candidates
    of_tags, places = evidence.of_tags, candidates.places
    strengths = evidence.strengths[: candidates.head.listed]
    zero(strengths)
    for place in range(SHORTLIST):
        tag = evidence.lists[RESOURCE].tags[place]
        share = float(of_tags[places[tag]].resource_share)
        if share > _TELLING_SHARE:
            spread(state, case, tag, share, True, candidates, strengths)
            strengths[places[tag] - 1] -= share
        near, weight = memory.tags.rows[tag], share / (state.tags.rows[tag].posts + 2)
        for other in range(SHORTLIST * (tag > 0)):
            of_tags[places[near.tags[other]]].follows_resource += weight * near.counts[other]

        tag = memory.users.rows[case.user].tags[place]
        weight = of_tags[places[tag]].by_posts / (state.tags.rows[tag].posts + 2)
        near = memory.tags.rows[tag]
        for other in range(SHORTLIST * (places[tag] > 0)):
            of_tags[places[near.tags[other]]].follows_own += weight * near.counts[other]
    for place in range(len(strengths)):
        of_tags[place + 1].association = max(strengths[place], 0.0)

    zero(strengths)
    for place in range(case.given):
        tag = candidates.tags[place]
        weight = 1 / (case.given * (public_posts(state, case, tag) + 1))
        spread(state, case, tag, weight, False, candidates, strengths)
    for place in range(len(strengths)):
        of_tags[place + 1].follows_given = strengths[place]


@inlined
def _rarity(state: Folksonomy, case: Row, tag: int) -> float:
    breadth = (
        state.tags.rows[tag].resources if case.min_people <= 1 else public_posts(state, case, tag)
    )
    return 1 / math.sqrt(breadth + 10)
