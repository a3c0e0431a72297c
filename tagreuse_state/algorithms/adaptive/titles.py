"""What a title says: which tags it names, and which tags have followed its words."""

from tagreuse_state.algorithms.adaptive.evidence import MAX_CANDIDATES, Evidence
from tagreuse_state.algorithms.adaptive.memory import SHORTLIST, TAG_WORDS, Memory, pair_row
from tagreuse_state.algorithms.adaptive.proposals import propose, room
from tagreuse_state.algorithms.adaptive.words import as_key, extended
from tagreuse_state.compiled.jit import inlined, kernel
from tagreuse_state.compiled.table import Row, Rows, find

_LONGEST_PHRASE = 5
_FOLLOWERS = 32
_LIKELY_FOLLOWER = 0.08


@kernel
def read_title(known: Rows, memory: Memory, title: Rows, evidence: Evidence) -> None:
    """Add the last candidates, and measure the title's features. `known` is the rows of tags."""
    if not len(title):
        return
    candidates, of_tags, places = evidence.candidates, evidence.of_tags, evidence.candidates.places
    for first in range(len(title)):
        phrase = 0
        for last in range(first, min(first + _LONGEST_PHRASE, len(title))):
            phrase = extended(phrase, title[last])
            tag = memory.names.rows[find(memory.names, as_key(phrase))].tag
            propose(candidates, known, tag, MAX_CANDIDATES)
            of_tags[places[tag]].in_title = 1

    limit, clock = room(candidates, _FOLLOWERS), memory.everyone.rows[1].clock
    for index in range(len(title)):
        row = find(memory.words, as_key(title[index].hash))
        word = memory.words.rows[row]
        # A title must not give away what one or two other people said of its resource.
        least = max(evidence.case.min_people, 1)
        if least > 1 and pair_row(memory.user_words, evidence.case.user, row).posts == word.posts:
            least = 1
        elif word.people < least:
            continue
        for place in range(SHORTLIST):
            if word.counts[place] >= least:
                tag, chance = word.tags[place], word.counts[place] / (word.posts + 2)
                if chance > _LIKELY_FOLLOWER:
                    propose(candidates, known, tag, limit)
                it = of_tags[places[tag]]
                it.follows_words += chance / len(title)
                it.follows_best_word = max(it.follows_best_word, chance)
                it.word_lift += max(chance - known[tag].posts / clock, 0.0)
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
