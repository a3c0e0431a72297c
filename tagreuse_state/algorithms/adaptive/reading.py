"""What a post's words say: which tags they name, and which tags have followed them."""

import math
from typing import NamedTuple

from tagreuse_state.algorithms.adaptive.ballots import vote
from tagreuse_state.algorithms.adaptive.evidence import Evidence
from tagreuse_state.algorithms.adaptive.neighbours import compare_vectors, compare_words
from tagreuse_state.algorithms.adaptive.proposals import propose, room
from tagreuse_state.algorithms.adaptive.search import KEYWORDS, POSTS_PER_KEYWORD, Search, choose
from tagreuse_state.compiled.binding import of_one_type
from tagreuse_state.compiled.jit import inlined, kernel
from tagreuse_state.compiled.table import Row
from tagreuse_state.content.lexicon import (
    PART,
    TAG_WORDS,
    Wordings,
    find_named,
    latest_link,
    most_used,
)
from tagreuse_state.content.mentions import (
    Mentions,
    fetch_blocks,
    fetch_posts,
    latest_posts,
    look_up_terms,
)
from tagreuse_state.content.packing import POST_KEY
from tagreuse_state.content.terms import meaning_of, place_of
from tagreuse_state.content.vectors import Bytes, vector_in
from tagreuse_state.content.words import IN_ADDRESS, IN_TEXT, IN_TITLE, IS_HOST, Contents
from tagreuse_state.memory.folksonomy import Folksonomy
from tagreuse_state.memory.threshold import public_posts
from tagreuse_state.ranking import NOT_OFFERED

_NAMED_TAGS, _FOLLOWERS = 96, 32
_KEYWORDS_FOLLOWED = 8
_POSTS_PER_WORD = 16
_LIKELY_FOLLOWER = 0.08


@of_one_type
class Reader(NamedTuple):
    wordings: Wordings
    mentions: Mentions
    contents: Contents
    search: Search
    evidence: Evidence

    @staticmethod
    @kernel
    def visit(self: Reader, state: Folksonomy, index: int) -> None:
        meaning = meaning_of(self.contents, index)
        _read(state, self.wordings, self.mentions, meaning, self.search, self.evidence)


@inlined
def _read(
    state: Folksonomy,
    wordings: Wordings,
    mentions: Mentions,
    meaning: Bytes,
    search: Search,
    evidence: Evidence,
) -> None:
    """Add the last candidates, and measure all that `search.terms` and the vector say."""
    case, head, choosing = evidence.case, search.terms.head, search.choosing
    terms, vector = search.terms.rows[: head.terms], vector_in(meaning, POST_KEY)
    look_up_terms(state, mentions, case, terms, search.sample)
    case.has_content = head.terms > head.distinct
    if not case.has_content:  # A title alone is compared with posts that have more.
        look_up_terms(state, mentions, case, search.any_content, search.sample)
        case.has_content = search.any_content[0].posts > 0

    compared = head.distinct * case.has_content
    for place, term in enumerate(terms[:compared]):
        term.rarity = math.log(1 + (case.clock + case.private_posts) / (term.posts + 1))
        choosing.scores[place] = term.weight * term.rarity if term.posts else NOT_OFFERED
    search.head.keywords = choose(choosing, compared, KEYWORDS)
    for rank in range(search.head.keywords):
        search.keywords[rank] = choosing.chosen[rank]
    keywords = search.keywords[: search.head.keywords]
    fetch_blocks(mentions, terms, keywords, POSTS_PER_KEYWORD)

    _propose_named(state, wordings, search, evidence)
    if case.has_content:
        compare_words(state, mentions, search, evidence)
    if len(vector):
        compare_vectors(state, mentions, vector, search, evidence)
    _follow_words(state, wordings, mentions, search, evidence)
    _measure_parts(wordings, search, len(vector) > 0, evidence)


@kernel
def _propose_named(
    state: Folksonomy, wordings: Wordings, search: Search, evidence: Evidence
) -> None:
    """Tags that are named whole, or by a keyword in part. Those words become `telling`."""
    case, candidates, terms = evidence.case, evidence.candidates, search.terms
    search.head.named = find_named(
        state, wordings, case, terms.words[: terms.head.words], search.named
    )
    limit = room(candidates, _NAMED_TAGS)
    for it in search.named[: search.head.named]:
        propose(state, case, candidates, it.tag, limit)
        field, place, it.rarest = terms.words[it.first].field, candidates.places[it.tag], -1
        if field == IN_TITLE:
            evidence.of_tags[place].in_title = 1
        if case.has_content:
            for word in terms.words[it.first : it.last + 1]:
                term = place_of(terms, word.stem)
                if it.rarest < 0 or terms.rows[term].posts < terms.rows[it.rarest].posts:
                    it.rarest = term
            terms.rows[it.rarest].telling = True
            said = evidence.of_content[place]
            said.named, said.exactly = 1, max(said.exactly, it.exactly)
            said.in_text += field == IN_TEXT
            said.in_address += field == IN_ADDRESS
    limit = room(candidates, _KEYWORDS_FOLLOWED)
    for keyword in search.keywords[: min(search.head.keywords, _KEYWORDS_FOLLOWED)]:
        terms.rows[keyword].telling = True
        link = latest_link(wordings, terms.rows[keyword].stem, PART)
        if link:
            propose(state, case, candidates, most_used(state, wordings, case, link), limit)


@kernel
def _follow_words(
    state: Folksonomy, wordings: Wordings, mentions: Mentions, search: Search, evidence: Evidence
) -> None:
    """The tags of the latest posts with each word of the title, the host, and each telling word."""
    case, candidates, ballots = evidence.case, evidence.candidates, search.ballots
    terms, sample = (
        search.terms.rows[: search.terms.head.distinct],
        search.sample[: 2 * _POSTS_PER_WORD],
    )
    limit, clock, title_words, weights = room(candidates, _FOLLOWERS), max(case.clock, 1), 0, 1e-30
    for term in terms:
        term.telling |= term.fields & (IN_TITLE | IS_HOST) > 0
        title_words += term.fields & IN_TITLE
        weights += term.telling * term.weight * term.rarity
    for with_tags in False, True:
        for term in terms:
            if term.telling:
                fetch_posts(state, mentions, term, with_tags)
    for index, term in enumerate(terms):
        if not term.telling:
            continue
        vote(state, case, sample[: latest_posts(state, mentions, case, term, sample)], ballots)
        posts = ballots.rows[0].posts
        for place in range(1, ballots.head.end):
            tag, votes = ballots.tags[place], ballots.rows[place].posts
            chance = votes / (posts + 2)
            if chance > _LIKELY_FOLLOWER:
                propose(state, case, candidates, tag, limit)
            if not (votes and candidates.places[tag]):
                continue
            lift = max(chance - public_posts(state, case, tag) / clock, 0.0)
            if term.fields & IN_TITLE:
                it = evidence.of_tags[candidates.places[tag]]
                it.follows_words += chance / title_words
                it.follows_best_word = max(it.follows_best_word, chance)
                it.word_lift += lift
                if _has_word(wordings.tags.rows[tag], term.stem):
                    it.follows_own_word = max(it.follows_own_word, chance)
            if case.has_content:
                said = evidence.of_content[candidates.places[tag]]
                said.follows_keywords += lift * term.weight * term.rarity / weights
                said.follows_best_keyword = max(said.follows_best_keyword, lift)
                if term.fields & IS_HOST:
                    said.on_host = votes / (posts + 1)
        for named in search.named[: search.head.named]:
            if named.rarest == index:
                right = ballots.rows[ballots.places[named.tag]].posts * (
                    ballots.places[named.tag] > 0
                )
                said = evidence.of_content[candidates.places[named.tag]]
                said.proved_right = max(said.proved_right, (right + 0.4) / (posts + 1.5))
                said.proved_wrong = max(posts - right, 0)


@kernel
def _measure_parts(
    wordings: Wordings, search: Search, has_vector: bool, evidence: Evidence
) -> None:
    """How many of each candidate's words occur."""
    candidates, terms = evidence.candidates, search.terms
    for place in range(candidates.head.listed):
        words, it = wordings.tags.rows[candidates.tags[place]].words, evidence.of_tags[place + 1]
        parts = in_title = anywhere = 0
        weight = 0.0
        while parts < TAG_WORDS and words[parts]:
            found = place_of(terms, words[parts])
            parts += 1
            if found >= 0:
                in_title += terms.rows[found].fields & IN_TITLE
                anywhere += 1
                weight += terms.rows[found].weight * terms.rows[found].rarity
        it.partly_in_title = in_title / max(parts, 1)
        if it.partly_in_title == 1:
            it.in_title = 1
        evidence.occasion.title_matches += it.in_title
        if evidence.case.has_content:
            said = evidence.of_content[place + 1]
            said.partly_named = max(anywhere / max(parts, 1), said.named)
            said.prominence = weight / max(parts, 1)
            said.words_read, said.has_vector = terms.head.words, has_vector


@inlined
def _has_word(tag: Row, stem: int) -> bool:
    found = False
    for part in range(TAG_WORDS):
        found |= tag.words[part] == stem & 0xFFFFFFFF
    return found
