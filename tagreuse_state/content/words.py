"""A post's title, address and text as hashed words."""

import re
from typing import NamedTuple
from urllib.parse import unquote_to_bytes

import numpy as np
from numpy.typing import NDArray

from tagreuse_state.changes import MEANING, TEXT, TITLE
from tagreuse_state.compiled.jit import inlined, kernel
from tagreuse_state.compiled.table import Row, Rows, scramble
from tagreuse_state.content.splitting import BYTES_READ, worded
from tagreuse_state.memory.folksonomy import Folksonomy
from tagreuse_state.memory.names import texts_of
from tagreuse_state.posts import Posts, Texts

TITLE_WORDS, ADDRESS_WORDS, TEXT_WORDS = 32, 24, 400
"""How many are read."""
MAX_WORDS = TITLE_WORDS + ADDRESS_WORDS + TEXT_WORDS
IN_TITLE, IS_HOST, IN_ADDRESS, IN_TEXT = 1, 2, 4, 8
WORD = np.dtype([(name, "i8") for name in ("exact", "exact_shift", "stem", "stem_shift", "field")])
URL = re.compile(rb"(?i)https?://(?:[^/?#@\s]*@)?(?:www\.)?([^/?#:\s]+)[^/?#]*(.*)")

_GAPS = bytes.maketrans(b"/?&=#+_.-", b" " * 9)
_BASE = 0x1E3779B97F4A7C15
_SPACE = ord(" ")


class Contents(NamedTuple):
    """Of some posts or questions. The first three are as `worded` writes them."""

    titles: Texts
    addresses: Texts
    """The host comes first, as one word."""
    texts: Texts
    meanings: Texts

    @classmethod
    def read(cls, resources: Texts, titles: Texts, texts: Texts, meanings: Texts) -> Contents:
        return cls(worded(titles), worded(_addresses(resources)), worded(texts), meanings)

    @classmethod
    def of(cls, posts: Posts) -> Contents:
        return cls._make([*with_words(posts).words, posts.columns.phrases[MEANING]])

    @classmethod
    def stored(cls, state: Folksonomy, posts: Rows) -> Contents:
        """Of these rows of `state.posts`."""
        named = state.resources.rows[posts["resource"]]
        is_url = _may_be_urls(state.text.rows, named["text_start"], named["text_length"])
        return cls.read(
            texts_of(state.text, state.resources, posts["resource"] * is_url),
            *(
                texts_of(state.text, state.phrases, posts["phrases"][:, it])
                for it in (TITLE, TEXT, MEANING)
            ),
        )

    def most_words(self) -> int:
        """A word takes four bytes or more, and a vector counts as one."""
        most = TEXT_WORDS * (len(self.titles.starts) - 1)
        return sum(min(len(it.data) // 4, most) for it in self)


def with_words(posts: Posts) -> Posts:
    """Any thread may do this, ahead of the engine."""
    if posts.words:
        return posts
    resources, phrases = posts.columns.resources, posts.columns.phrases
    read = Contents.read(resources, phrases[TITLE], phrases[TEXT], phrases[MEANING])
    return Posts(posts.columns, read[:3])


def _addresses(resources: Texts) -> Texts:
    starts, lengths = resources.starts[:-1], np.diff(resources.starts)
    if not _may_be_urls(resources.data, starts, lengths).any():
        return Texts.blank(len(starts))
    return Texts.of_bytes(list(map(address_of, resources.pieces())))


def _may_be_urls(data: NDArray[np.uint8], starts: Rows, lengths: Rows) -> NDArray[np.bool_]:
    long: NDArray[np.bool_] = lengths > len("http://")
    long[long] = data[starts[long]] | 0x20 == ord("h")
    return long


def address_of(resource: bytes) -> bytes:
    if not (url := URL.match(resource[:BYTES_READ])):
        return b""
    host, path = url[1].lower(), unquote_to_bytes(url[2])
    names = (host.rpartition(b".")[0] + b" " + path).translate(_GAPS)
    return b"host%s0 %s" % (host.hex().encode(), names)


@kernel
def split(contents: Contents, index: int, words: Rows) -> int:
    """Fill in the words of one post or question, and return how many it has."""
    count = hash_words(contents.titles, index, IN_TITLE, words[:TITLE_WORDS])
    address = hash_words(contents.addresses, index, IN_ADDRESS, words[count:][:ADDRESS_WORDS])
    if address:
        words[count].field = IS_HOST
    count += address
    return count + hash_words(contents.texts, index, IN_TEXT, words[count:][:TEXT_WORDS])


@kernel
def hash_words(texts: Texts, index: int, field: int, words: Rows) -> int:
    count, place, end = 0, texts.starts[index], texts.starts[index + 1]
    while place < end and count < len(words):
        word = words[count]
        word.exact, word.exact_shift, place = _hash_form(texts.data, place)
        word.stem, word.stem_shift, place = _hash_form(texts.data, place)
        word.field = field
        count += 1
    return count


@inlined
def _hash_form(text: NDArray[np.uint8], place: int) -> tuple[int, int, int]:
    hashed, shift = 0, 1
    while text[place] != _SPACE:
        hashed, shift, place = hashed * _BASE + text[place], shift * _BASE, place + 1
    return hashed, shift, place + 1


@inlined
def with_word(phrase: tuple[int, int], word: Row) -> tuple[int, int]:
    """A phrase's hashes, exact and by stems, with one more word. `hip hop` equals `hiphop`."""
    return phrase[0] * word.exact_shift + word.exact, phrase[1] * word.stem_shift + word.stem


@inlined
def as_key(hashed: int, kind: int) -> int:
    """A table's key is never 0."""
    return hashed + scramble(kind) | 1 << 62
