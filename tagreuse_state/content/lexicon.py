"""The tags' words, and the tags that a post's words name."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagreuse_state.compiled.jit import entry, inlined, kernel
from tagreuse_state.compiled.table import (
    Rows,
    Table,
    append,
    expect,
    expect_row,
    find,
    find_or_add,
    new_table,
    used,
    with_room,
)
from tagreuse_state.content.splitting import worded
from tagreuse_state.content.words import (
    IN_TITLE,
    TITLE_WORDS,
    WORD,
    Contents,
    as_key,
    hash_words,
    with_word,
)
from tagreuse_state.memory.folksonomy import Folksonomy
from tagreuse_state.memory.names import text_hash, texts_of
from tagreuse_state.memory.threshold import first_use, may_offer, public_posts
from tagreuse_state.posts import Posts, Texts

TAG_WORDS = 4
MOST_NAMED = 256
NAMED = np.dtype([*((it, "i4") for it in ("tag", "first", "last", "rarest")), ("exactly", "?")])
"""`first` and `last` are places among the words. A reader may note the `rarest` one's term."""
WHOLE, PART = range(2)
"""How a tag goes by a wording."""

_LONGEST_IN_TITLE, _LONGEST_ELSEWHERE = 5, 3
_TAGS_COMPARED = 24
_TAGS_AT_ONCE = 100_000
_KEYS = 3 + TAG_WORDS
_WORDS = "words", "u4", TAG_WORDS
_ROWS = (
    [_WORDS],
    [("key", "i8"), _WORDS, ("wordings", "i8", _KEYS)],
    [("key", "i8"), ("latest", "i4")],
    [("tag", "i4"), ("previous", "i4")],
)


class Wordings(NamedTuple):
    tags: Table
    """Row for row with the folksonomy's: the stems of a tag's first words."""
    spelled: Table
    """By the hash of a tag's text. Python splits words, so this is filled ahead of the loop."""
    starts: Table
    """By wording: a chain of `links` to the tags that go by it."""
    links: Table


class Lexicon:
    """Keeps `Wordings` up, for all that read words in one engine."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self._wordings = Wordings(*(new_table(np.dtype(row)) for row in _ROWS))

    def read(self, state: Folksonomy, posts: Posts) -> Contents:
        """And get ready to `add_tags` that they bring."""
        self.covering(state)
        self._expect(posts.columns.tags)
        return Contents.of(posts)

    def covering(self, state: Folksonomy) -> Wordings:
        while (start := used(self._wordings.tags)) < used(state.tags):
            rows = np.arange(start, min(start + _TAGS_AT_ONCE, used(state.tags)), dtype=np.int32)
            self._expect(texts_of(state.text, state.tags, rows))
            add_tags(state.tags, int(rows[-1]) + 1, self._wordings)
        return self._wordings

    def _expect(self, tags: Texts) -> None:
        count = len(tags.starts) - 1
        room = count, count, _KEYS * count, _KEYS * count
        self._wordings = Wordings(*map(with_room, self._wordings, room, strict=True))
        spelled, places = self._wordings.spelled, np.zeros(count, np.int64)
        first = used(spelled)
        _add_unknown(spelled, tags, places)
        if used(spelled) > first:
            places, data = places[: used(spelled) - first], tags.data.tobytes()
            spans = zip(tags.starts[places].tolist(), tags.starts[places + 1].tolist(), strict=True)
            names = [data[start:stop] for start, stop in spans]
            leaves = [it.rpartition(b"/")[2] if b"/" in it else b"" for it in names]
            forms = worded(_spaced(names)), worded(_spaced(leaves))
            _spell(spelled.rows[first:], *forms, np.zeros(TITLE_WORDS, WORD))


def _spaced(names: list[bytes]) -> Texts:
    """A hyphen never joins words, and the parts have mostly been split before."""
    texts = Texts.of_bytes([it.lstrip(b"#") for it in names])
    texts.data[texts.data == ord("-")] = ord(" ")
    return texts


@entry
def _add_unknown(spelled: Table, tags: Texts, places: NDArray[np.int64]) -> None:
    first = spelled.head.used
    for index in range(len(places)):
        expect(spelled, text_hash(tags, min(index + 16, len(places) - 1)))
        expect_row(spelled, text_hash(tags, min(index + 8, len(places) - 1)))
        next_row = spelled.head.used
        if find_or_add(spelled, text_hash(tags, index)) == next_row:
            places[next_row - first] = index


@entry
def _spell(rows: Rows, names: Texts, leaves: Texts, words: Rows) -> None:
    """A tag such as `dev/python` also goes by its last part."""
    for index in range(len(names.starts) - 1):
        row, count = rows[index], hash_words(names, index, 0, words)
        for place in range(min(count, TAG_WORDS)):
            row.words[place] = words[place].stem
            row.wordings[3 + place] = as_key(words[place].stem, PART) * (count > 1)
        row.wordings[0], row.wordings[1] = _keys(words[:count])
        row.wordings[2] = _keys(words[: hash_words(leaves, index, 0, words)])[1]


@inlined
def _keys(words: Rows) -> tuple[int, int]:
    phrase = 0, 0
    for word in words:
        phrase = with_word(phrase, word)
    return (as_key(phrase[0], WHOLE), as_key(phrase[1], WHOLE)) if len(words) else (0, 0)


@entry
def add_tags(tags: Table, stop: int, wordings: Wordings) -> None:
    """Add the folksonomy's tags up to this row."""
    while wordings.tags.head.used < stop:
        tag = append(wordings.tags, 1)
        spelled = wordings.spelled.rows[find(wordings.spelled, tags.rows[tag].key)]
        for place in range(TAG_WORDS):
            wordings.tags.rows[tag].words[place] = spelled.words[place]
        for place in range(_KEYS):
            if spelled.wordings[place]:
                start = wordings.starts.rows[find_or_add(wordings.starts, spelled.wordings[place])]
                if wordings.links.rows[start.latest].tag != tag:
                    link = append(wordings.links, 1)
                    wordings.links.rows[link].tag = tag
                    wordings.links.rows[link].previous, start.latest = start.latest, link


@kernel
def find_named(state: Folksonomy, wordings: Wordings, query: Any, words: Rows, named: Rows) -> int:
    """List the tags that phrases name, in the order of the words, and return how many."""
    count = 0
    for first in range(len(words)):
        field, phrase = words[first].field, (0, 0)
        for coming in words[first + 4 : first + 4 + _LONGEST_ELSEWHERE]:
            phrase = with_word(phrase, coming)
            expect(wordings.starts, as_key(phrase[0], WHOLE))
            expect(wordings.starts, as_key(phrase[1], WHOLE))
        phrase = 0, 0
        longest = _LONGEST_IN_TITLE if field == IN_TITLE else _LONGEST_ELSEWHERE
        for last in range(first, min(first + longest, len(words))):
            if words[last].field != field:
                break
            phrase, exact = with_word(phrase, words[last]), 0
            for form in range(1 + (phrase[0] != phrase[1])):
                link = latest_link(wordings, phrase[form], WHOLE)
                tag = most_used(state, wordings, query, link) if link else 0
                if tag and tag != exact and count < len(named):
                    it, exact = named[count], tag
                    it.tag, it.first, it.last, it.exactly = tag, first, last, not form
                    count += 1
    return count


@inlined
def latest_link(wordings: Wordings, hashed: int, kind: int) -> int:
    return int(wordings.starts.rows[find(wordings.starts, as_key(hashed, kind))].latest)


@kernel
def most_used(state: Folksonomy, wordings: Wordings, query: Any, link: int) -> int:
    """Of the latest tags in a chain that may be offered."""
    best, most, compared, searched = 0, (-1, 0), 0, 0
    while link and compared < _TAGS_COMPARED and searched < 40 * _TAGS_COMPARED:
        tag, link = wordings.links.rows[link].tag, wordings.links.rows[link].previous
        searched += state.tags.rows[tag].key != 0
        if may_offer(state, query, tag):
            compared += 1
            if public_posts(state, query, tag) >= most[0]:
                merit = public_posts(state, query, tag), -first_use(state, query, tag)
                best, most = (tag, merit) if merit > most else (best, most)
    return best
