"""Finding the candidates for one query, and measuring their features.

Each source reads a bounded part of the state and may add a bounded number of candidates.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagreuse_state.algorithms.adaptive.features import (
    OCCASION_FEATURES,
    OF_OCCASION,
    OF_TAG,
    TAG_FEATURES,
)
from tagreuse_state.algorithms.adaptive.memory import (
    SHORTLIST,
    TAGS_READ,
    Memory,
    heat,
    word_bit,
)
from tagreuse_state.algorithms.adaptive.words import extended
from tagreuse_state.candidates import Candidates, clear, include, spread
from tagreuse_state.folksonomy import Folksonomy
from tagreuse_state.jit import inlined, kernel
from tagreuse_state.posts import PRIVATE
from tagreuse_state.ranking import Query
from tagreuse_state.table import Row, Rows, Table, find, pair_key

MAX_CANDIDATES = 512
OWN_POSTS = 100
COMPARED_POSTS = 40
RESOURCE_POSTS = 24
_LONGEST_PHRASE = 5


class Evidence(NamedTuple):
    """Scratch."""

    candidates: Candidates
    of_tags: Rows
    """By candidate, from 1. Row 0 takes what is said of tags that found no place."""
    occasion: Row
    strengths: NDArray[np.float64]
    history: NDArray[np.int32]
    amounts: NDArray[np.float32]
    """The same memory as plain numbers: `occasion`, then the rows of `of_tags`."""

    @classmethod
    def for_tags(cls, capacity: int) -> "Evidence":
        amounts = np.zeros((MAX_CANDIDATES + 2, len(OF_TAG)), np.float32)
        return cls(
            Candidates.for_tags(capacity),
            amounts[1:].reshape(-1).view(TAG_FEATURES),
            amounts[0, : len(OF_OCCASION)].view(OCCASION_FEATURES)[0],
            np.zeros(MAX_CANDIDATES),
            np.zeros(OWN_POSTS, np.int32),
            amounts,
        )


@inlined
def about(evidence: Evidence, tag: int) -> Row:
    return evidence.of_tags[evidence.candidates.places[tag]]


@inlined
def propose(candidates: Candidates, tags: Table, tag: int, limit: int) -> None:
    if tags.rows[tag].posts and candidates.head.listed < limit:
        include(candidates, tag, 0)


@inlined
def _room(candidates: Candidates, more: int) -> int:
    return int(min(candidates.head.listed + more, MAX_CANDIDATES))


@inlined
def _tags_of(post: Row) -> range:
    return range(post.first_assignment, post.first_assignment + min(post.size, TAGS_READ))


@kernel
def gather(
    state: Folksonomy,
    memory: Memory,
    query: Query,
    title: Rows,
    extra: NDArray[np.int32],
    public: bool,
    evidence: Evidence,
) -> None:
    """Fill blank evidence. If `public`, it is as though the user had no private posts."""
    candidates, occasion, of_tags = evidence.candidates, evidence.occasion, evidence.of_tags
    places = candidates.places
    visible = query.resource * (state.resources.rows[query.resource].posts >= query.min_people)
    resource, on_resource = state.resources.rows[visible], memory.resources.rows[visible]
    everyone = memory.everyone.rows[1]
    for row in range(candidates.head.listed + 2):
        for feature in range(evidence.amounts.shape[1]):
            evidence.amounts[row, feature] = 0
    clear(candidates)
    for tag in query.given:
        include(candidates, tag, 0)
    for tag in extra:
        if state.tags.rows[tag].posts or find(state.user_tags, pair_key(query.user, tag)):
            include(candidates, tag, 0)
    occasion.one = 1
    occasion.given = len(query.given)

    # history
    past = 0
    number = state.users.rows[query.user].latest_post
    limit = _room(candidates, 64)
    for _ in range(4 * OWN_POSTS):
        if not number or past == OWN_POSTS:
            break
        post = state.posts.rows[number]
        if not (public and post.flags & PRIVATE):
            evidence.history[past] = number
            past += 1
            for use in _tags_of(post):
                if candidates.head.listed < limit:
                    include(candidates, state.assignments.rows[use].tag, 0)
        number = post.previous
    history = evidence.history[:past]
    own_posts = (
        memory.users.rows[query.user].posts if public else state.users.rows[query.user].posts
    )
    for place in range(SHORTLIST):
        propose(candidates, state.tags, memory.users.rows[query.user].tags[place], MAX_CANDIDATES)
        propose(candidates, state.tags, on_resource.tags[place], MAX_CANDIDATES)
        propose(candidates, state.tags, everyone.tags[place], MAX_CANDIDATES)
    limit = _room(candidates, 32)
    number = on_resource.latest_post
    for _ in range(RESOURCE_POSTS):
        for use in _tags_of(state.posts.rows[number]):
            propose(candidates, state.tags, state.assignments.rows[use].tag, limit)
        number = memory.posts.rows[number].previous

    # title
    title_bits = np.uint64(0)
    for first in range(len(title)):
        title_bits |= word_bit(title[first])
        phrase = 0
        for word in title[first : first + _LONGEST_PHRASE]:
            phrase = extended(phrase, word)
            tag = memory.names.rows[find(memory.names, phrase | 1 << 62)].tag
            if state.tags.rows[tag].posts:
                propose(candidates, state.tags, tag, MAX_CANDIDATES)
                about(evidence, tag).in_title = 1
                occasion.title_matches += 1
    limit = _room(candidates, 32)
    for word in title:
        followers = memory.words.rows[find(memory.words, word.hash | 1 << 62)]
        for place in range(SHORTLIST):
            tag, together = followers.tags[place], followers.counts[place]
            if together >= max(query.min_people, 1):
                chance = together / (followers.posts + 2)
                if chance > 0.08:
                    propose(candidates, state.tags, tag, limit)
                it = about(evidence, tag)
                usual = state.tags.rows[tag].posts / everyone.clock
                it.follows_words += chance / len(title)
                it.follows_best_word = max(it.follows_best_word, chance)
                it.word_lift += max(chance - usual, 0)
                for part in memory.tags.rows[tag].words:
                    if part == word.hash & 0xFFFFFFFF:
                        it.title_trust = max(it.title_trust, chance)

    # neighbours
    limit = _room(candidates, 16)
    for place in range(SHORTLIST):
        source = on_resource.tags[place]
        if source:
            near = memory.tags.rows[source]
            weight = on_resource.counts[place] / resource.assignments
            weight /= state.tags.rows[source].posts + 2
            for other in range(SHORTLIST):
                if weight * near.counts[other] > 0.015:
                    propose(candidates, state.tags, near.tags[other], limit)
    limit = _room(candidates, 48)
    for source in query.given:
        for tag in memory.tags.rows[source].tags:
            propose(candidates, state.tags, tag, limit)

    # counts
    listed = candidates.head.listed
    own_norm = resource_norm = 1e-9
    for place in range(listed):
        tag, it = candidates.tags[place], of_tags[place + 1]
        own = state.user_tags.rows[find(state.user_tags, pair_key(query.user, tag))]
        uses = own.public_count if public else own.count
        counts, notes = state.tags.rows[tag], memory.tags.rows[tag]
        it.own, it.uses, it.use_rate = uses > 0, uses, uses / (own_posts + 1)
        it.own_share = uses / max(counts.posts, uses, 1)
        own_norm += uses * uses
        if resource.posts:
            there = state.resource_tags.rows[
                find(state.resource_tags, pair_key(visible, tag))
            ].count
            it.on_resource, it.resource_count = there > 0, there
            it.resource_share = there / resource.assignments
            it.resource_rate = there / resource.posts
            resource_norm += there * there
            occasion.agreement = max(occasion.agreement, there / (resource.posts + 1))
            occasion.familiarity += it.own * it.resource_share
        it.adoption, it.shown = (notes.adopted + 0.2) / (notes.shown + 5), notes.shown
        if counts.posts:
            it.popularity = counts.posts / (everyone.clock + 10)
            it.posts, it.people = counts.posts, counts.users - (own.public_count > 0)
            it.posts_per_person = counts.posts / counts.users - 1
            it.posts_per_resource = counts.posts / counts.resources - 1
            it.heat = heat(notes, everyone.clock)
            it.fresh = 1 / math.sqrt(1 + abs(query.time - notes.latest_time) / 60) / 8
        parts = found = 0
        for part in notes.words:
            if part:
                parts += 1
                for word in title:
                    if part == word.hash & 0xFFFFFFFF:
                        found += 1
                        break
        it.words, it.partly_in_title = max(parts - 1, 0), found / max(parts, 1)
    occasion.resource_posts, occasion.untagged = resource.posts, resource.posts == 0

    # others' posts
    number = on_resource.latest_post
    lately_sum = peer_sum = 1e-9
    for rank in range(RESOURCE_POSTS):
        if not number:
            break
        post, notes = state.posts.rows[number], memory.posts.rows[number]
        number = notes.previous
        peer = memory.users.rows[post.user]
        dot, norm = 0.0, 1e-9
        for place in range(SHORTLIST):
            dot += peer.counts[place] * about(evidence, peer.tags[place]).uses
            norm += float(peer.counts[place]) ** 2
        likeness = dot * dot / (norm * own_norm)
        fresh = 1 / math.sqrt(1 + abs(query.time - post.time))
        lately_sum += 1 / (rank + 1)
        peer_sum += likeness
        for use in _tags_of(post):
            it = about(evidence, state.assignments.rows[use].tag)
            it.resource_lately += 1 / (rank + 1)
            it.resource_fresh += fresh
            it.resource_alone += 1 / post.size
            it.from_peers += likeness
            it.from_imitators += 1 / math.sqrt(peer.posts)
    occasion.peers = peer_sum

    # own posts
    fast_sum = slow_sum = time_sum = slow_time_sum = 1e-30
    similar_sum = similar_lately_sum = dissimilar_sum = 0.05
    tried = tried_lately = 0.5
    for rank in range(past):
        post, notes = state.posts.rows[history[rank]], memory.posts.rows[history[rank]]
        age = max(query.time - post.time, 0) + 1
        fast, slow = 1 / (rank + 1) ** 2, 1 / (rank + 2)
        by_time = 1 / math.sqrt(age)
        slow_time = math.sqrt(by_time)
        fast_sum += fast
        slow_sum += slow
        time_sum += by_time
        slow_time_sum += slow_time
        occasion.reuse += slow * notes.reused
        occasion.reuse_lately += fast * notes.reused
        occasion.invention += slow * notes.invented
        occasion.size += slow * post.size
        if notes.imitated >= 0:
            occasion.imitation += slow * notes.imitated
            occasion.imitation_lately += fast * notes.imitated
            tried += slow * 4
            tried_lately += fast * 4

        similarity = 0.0
        other = memory.resources.rows[post.resource]
        other_posts = state.resources.rows[post.resource].posts
        compared = rank < COMPARED_POSTS and other_posts >= query.min_people
        if compared:
            dot, norm = 0.0, 1e-9
            for place in range(SHORTLIST):
                it = about(evidence, other.tags[place])
                dot += other.counts[place] * it.resource_count
                norm += float(other.counts[place]) ** 2
                it.passed_over += other.counts[place] / (other_posts + 1)
                it.passed_lately += slow * (other.counts[place] > 0)
            similarity = dot * dot / (norm * resource_norm)
            occasion.best_similarity = max(occasion.best_similarity, similarity)
            similar_sum += similarity * similarity
            similar_lately_sum += similarity * slow
            dissimilar_sum += slow * (1 - similarity) ** 4
        shared, alike = notes.title & title_bits, 0
        while shared:
            shared &= shared - np.uint64(1)
            alike += 1
        given = 0
        for use in _tags_of(post):
            given += 0 < places[state.assignments.rows[use].tag] <= len(query.given)
        first = True
        for use in _tags_of(post):
            it = about(evidence, state.assignments.rows[use].tag)
            it.in_last_post += rank == 0
            it.in_post_before += rank == 1
            it.closeness = max(it.closeness, 1 / (rank + 1))
            it.by_posts_fast += fast
            it.by_posts_slow += slow
            it.activation_raw += by_time
            it.activation_slow += slow_time
            it.in_session += age < 3600
            it.alone += slow / post.size
            it.first_listed += slow * first
            first = False
            it.own_found += max(notes.imitated, 0) * slow * 4
            it.own_brought += (notes.imitated == 0) * slow * 4
            it.own_with_given += given * slow
            it.on_similar_title += slow * (alike / (len(title) + 1)) ** 2 * 4
            if rank == 0:
                occasion.last_fit += it.on_resource / post.size
            elif rank < 4:
                occasion.repetition += it.in_last_post / post.size / min(past - 1, 3)
            if compared:
                it.on_similar += similarity * similarity
                it.on_similar_lately += similarity * slow
                it.on_most_similar = max(it.on_most_similar, similarity)
                it.on_dissimilar += slow * (1 - similarity) ** 4
        if rank == 0:
            occasion.haste, occasion.pause = by_time, age
            occasion.last_size, occasion.last_similarity = post.size, similarity
    occasion.history, occasion.newcomer = own_posts, 1 / (own_posts + 1)
    occasion.reuse /= slow_sum
    occasion.reuse_lately /= fast_sum
    occasion.invention /= slow_sum
    occasion.size /= slow_sum
    occasion.imitation = (occasion.imitation * 4 + 0.2) / tried
    occasion.imitation_lately = (occasion.imitation_lately * 4 + 0.2) / tried_lately

    # association
    strengths = evidence.strengths[:listed]
    for place in range(listed):
        strengths[place] = 0
    for place in range(SHORTLIST):
        source = on_resource.tags[place]
        if source:
            share = on_resource.counts[place] / resource.assignments
            if share > 0.04:
                spread(state.tags, state.tag_pairs, source, share, True, candidates, strengths)
                strengths[places[source] - 1] -= share
            near = memory.tags.rows[source]
            weight = share / (state.tags.rows[source].posts + 2)
            for other in range(SHORTLIST):
                about(evidence, near.tags[other]).follows_resource += weight * near.counts[other]
        source = memory.users.rows[query.user].tags[place]
        if source:
            near = memory.tags.rows[source]
            weight = about(evidence, source).by_posts_slow / slow_sum
            weight /= state.tags.rows[source].posts + 2
            for other in range(SHORTLIST):
                about(evidence, near.tags[other]).follows_own += weight * near.counts[other]
    for place in range(listed):
        it = of_tags[place + 1]
        it.association = max(strengths[place], 0)
        strengths[place] = 0
        occasion.vocabulary += (it.closeness > 0) / (past + 1)
        it.by_posts_fast /= fast_sum
        it.by_posts_slow /= slow_sum
        it.activation = it.activation_raw / time_sum
        it.activation_slow /= slow_time_sum
        it.alone /= slow_sum
        it.first_listed /= slow_sum
        it.resource_lately /= lately_sum
        it.from_peers_share = it.from_peers / (peer_sum + 0.02)
        it.on_similar /= similar_sum
        it.on_similar_lately /= similar_lately_sum
        it.on_dissimilar /= dissimilar_sum
    for source in query.given:
        weight = 1 / (len(query.given) * (state.tags.rows[source].posts + 1))
        spread(state.tags, state.tag_pairs, source, weight, False, candidates, strengths)
    for place in range(listed):
        of_tags[place + 1].with_given = strengths[place]
