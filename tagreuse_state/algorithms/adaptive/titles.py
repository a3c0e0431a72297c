"""What a title says: which tags it names, and which tags have followed its words."""

from tagreuse_state.algorithms.adaptive.evidence import FIRST_WORD, MAX_CANDIDATES, Evidence
from tagreuse_state.algorithms.adaptive.memory import SHORTLIST, TAG_WORDS, Memory
from tagreuse_state.algorithms.adaptive.proposals import propose, room
from tagreuse_state.compiled.jit import inlined, kernel
from tagreuse_state.compiled.table import Row, Rows
from tagreuse_state.memory.folksonomy import Folksonomy
from tagreuse_state.memory.threshold import public_posts

_FOLLOWERS = 32
_LIKELY_FOLLOWER = 0.08


@kernel
def read_title(state: Folksonomy, memory: Memory, title: Rows, evidence: Evidence) -> None:
    """Add the last candidates, and measure the title's features."""
    if not len(title):
        return
    case, candidates = evidence.case, evidence.candidates
    of_tags, places = evidence.of_tags, candidates.places
    for tag in evidence.named[: case.named]:
        propose(state, case, candidates, tag, MAX_CANDIDATES)
        of_tags[places[tag]].in_title = 1

    limit, clock = room(candidates, _FOLLOWERS), max(case.clock, 1)
    for index in range(len(title)):
        word = evidence.lists[FIRST_WORD + index]
        for place in range(SHORTLIST):
            if word.counts[place] > 0:
                tag, chance = word.tags[place], word.counts[place] / (word.posts + 2)
                if chance > _LIKELY_FOLLOWER:
                    propose(state, case, candidates, tag, limit)
                it = of_tags[places[tag]]
                it.follows_words += chance / len(title)
                it.follows_best_word = max(it.follows_best_word, chance)
                it.word_lift += max(chance - public_posts(state, case, tag) / clock, 0.0)
                if _matches(memory.tags.rows[tag], title[index]):
                    it.follows_own_word = max(it.follows_own_word, chance)

    for place in range(candidates.head.listed):
        notes, it = memory.tags.rows[candidates.tags[place]], of_tags[place + 1]
        found = 0
        for index in range(len(title)):
            found |= _matches(notes, title[index])
        for part in range(TAG_WORDS):
            if notes.words[part]:
                it.partly_in_title = (it.partly_in_title * part + (found >> part & 1)) / (part + 1)
        if it.partly_in_title == 1:
            it.in_title = 1
        evidence.occasion.title_matches += it.in_title


@inlined
def _matches(notes: Row, word: Row) -> int:
    """A bit for each of a tag's words that is this one."""
    bits = 0
    for part in range(TAG_WORDS):
        bits |= (notes.words[part] == word.hash & 0xFFFFFFFF) << part
    return bits
