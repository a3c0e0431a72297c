"""How a suggested tag is spelled: as the user does, or the vocabulary, or most people."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagreuse_state.changes import Vocabulary
from tagreuse_state.compiled.jit import entry, inlined, kernel
from tagreuse_state.compiled.table import Row, Rows, Table, append, new_table, used, with_room
from tagreuse_state.memory.folksonomy import Folksonomy
from tagreuse_state.memory.names import text_of
from tagreuse_state.memory.threshold import own_tag
from tagreuse_state.posts import PRIVATE
from tagreuse_state.suggesting.question import MAX_SUGGESTIONS
from tagreuse_state.tags import normalise

_PEOPLE_ASKED, _PEOPLE_SEARCHED = 32, 1024
_NO_SPELLING = -1
_FOUND = np.dtype([("start", "i8"), ("stop", "i8"), ("is_own", "?")], align=True)


class Poll(NamedTuple):
    latest: Table
    previous: Table
    votes: NDArray[np.int32]
    found: Rows
    """By place in the list: where its spelling lies in the state's text."""


class Spellings:
    """Chains each tag's rows of `user_tags`, newest first. That is derived, and never stored."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        named = *vocabulary.synonyms.values(), *vocabulary.public, *vocabulary.allowed
        self._official = {normalise(it): it.strip() for it in named}
        self._latest, self._previous = (new_table(np.dtype(np.int32)) for _ in range(2))

    def catch_up(self, state: Folksonomy) -> None:
        tags = used(state.tags) - used(self._latest)
        if (rows := used(state.user_tags) - used(self._previous)) or tags:
            self._latest, self._previous = (
                with_room(self._latest, tags),
                with_room(self._previous, rows),
            )
            _chain(state, self._latest, self._previous)

    def poll(self, state: Folksonomy) -> Poll:
        self.catch_up(state)
        votes = np.zeros((_PEOPLE_SEARCHED, 2), np.int32)
        return Poll(self._latest, self._previous, votes, np.zeros(MAX_SUGGESTIONS, _FOUND))

    def of(self, state: Folksonomy, tags: list[int], poll: Poll) -> list[str]:
        """After `find_spellings`."""
        text, found = state.text.rows.data, poll.found[: len(tags)].tolist()
        spellings = [str(text[start:stop], "utf-8", "replace") for start, stop, _ in found]
        for place, (*_, is_own) in enumerate(found if self._official else ()):
            if not is_own:
                name = text_of(state.text, state.tags, tags[place])
                spellings[place] = self._official.get(name, spellings[place])
        return spellings


@entry
def _chain(state: Folksonomy, latest: Table, previous: Table) -> None:
    append(latest, state.tags.head.used - latest.head.used)
    while previous.head.used < state.user_tags.head.used:
        row = append(previous, 1)
        tag = state.user_tags.rows[row].tag
        if tag:
            previous.rows[row], latest.rows[tag] = latest.rows[tag], row


@kernel
def find_spellings(state: Folksonomy, query: Row, tags: NDArray[np.int32], poll: Poll) -> None:
    votes = poll.votes[: max(_PEOPLE_ASKED, 2 * query.min_people)]
    for place, tag in enumerate(tags):
        own, found = own_tag(state, query, tag), poll.found[place]
        phrase, most = state.assignments.rows[own.latest_use].spelling, query.min_people - 1
        found.is_own = own.count > 0
        if not found.is_own:
            for vote in votes[: _poll(state, poll.latest.rows[tag], poll.previous, votes)]:
                if vote[1] > most or (vote[1] == most >= query.min_people and not phrase):
                    phrase, most = vote[0], vote[1]
        spelled, plain = state.phrases.rows[phrase], state.tags.rows[tag]
        found.start = spelled.text_start if phrase else plain.text_start
        found.stop = found.start + (spelled.text_length if phrase else plain.text_length)


@inlined
def _poll(state: Folksonomy, row: int, previous: Table, votes: NDArray[np.int32]) -> int:
    """List the latest people's spellings, each with its number of people, and return how many."""
    listed = people = 0
    for _ in range(_PEOPLE_SEARCHED):
        if not row or people == len(votes):
            break
        spelling = _public_spelling(state, row)
        if spelling != _NO_SPELLING:
            place = 0
            while place < listed and votes[place, 0] != spelling:
                place += 1
            votes[place, 0], votes[place, 1] = spelling, 1 + (place < listed) * votes[place, 1]
            listed, people = max(listed, place + 1), people + 1
        while previous.rows[row] and not state.user_tags.rows[previous.rows[row]].count:
            previous.rows[row] = previous.rows[previous.rows[row]]  # Edits leave such rows.
        row = previous.rows[row]
    return listed


@inlined
def _public_spelling(state: Folksonomy, row: int) -> int:
    own = state.user_tags.rows[row]
    use = own.latest_use * (own.public_count > 0)
    while (
        use
        and own.count > own.public_count
        and state.posts.rows[state.assignments.rows[use].post].flags & PRIVATE
    ):
        use = state.assignments.rows[use].previous_use
    return int(state.assignments.rows[use].spelling) if use else _NO_SPELLING
