"""Titles and tags as hashed words, so that `Smart Contracts` meets `smart-contract`."""

import itertools

import numpy as np
from numpy.typing import NDArray

from tagreuse_state.compiled.jit import inlined, kernel
from tagreuse_state.compiled.table import Row, Rows, scramble
from tagreuse_state.posts import Texts
from tagreuse_state.tags import normalise

MAX_WORDS = 32
"""The rest of a longer title is ignored."""
LONGEST_PHRASE = 5
"""A title can name a tag in this many words."""

WORD = np.dtype([("hash", "i8"), ("shift", "i8")])
_BASE = 0x1E3779B97F4A7C15
_S = ord("s")
_PUNCTUATION = 0xE2
"""In UTF-8 this byte starts the dashes, curly quotes, arrows and other symbols."""


def normalised(titles: Texts) -> Texts:
    """The titles, spelled as tags are."""
    data = titles.data.tobytes()
    if data.isascii():
        return titles._replace(data=np.frombuffer(bytearray(data.lower()), np.uint8))
    spans = itertools.pairwise(titles.starts.tolist())
    return Texts.of(normalise(data[start:stop].decode(errors="replace")) for start, stop in spans)


def most_words(titles: Texts) -> int:
    return int(np.minimum((np.diff(titles.starts) + 1) // 2, MAX_WORDS).sum())


@inlined
def split(texts: Texts, index: int, words: Rows) -> int:
    start = texts.starts[index]
    return hash_words(texts.data, start, texts.starts[index + 1] - start, words)


@kernel
def hash_words(text: NDArray[np.uint8], start: int, length: int, words: Rows) -> int:
    """Hash the first words of this text, each without a final s, and return how many there are."""
    count, end = 0, start + length
    while start < end and count < len(words):
        stop = start
        while stop < end and _is_letter(text[stop]):
            stop += 1
        if stop == start:
            start += 3 if text[start] == _PUNCTUATION else 1
            continue
        word = words[count]
        word.hash, word.shift = 0, 1
        for position in range(start, stop - (stop - start > 3 and text[stop - 1] == _S)):
            word.hash = word.hash * _BASE + text[position]
            word.shift *= _BASE
        count += 1
        start = stop
    return count


@inlined
def extended(phrase: int, word: Row) -> int:
    """The hash of a phrase with one more word. Gaps don't count: `hip hop` is `hiphop`."""
    return int(phrase * word.shift + word.hash)


@inlined
def as_key(phrase: int) -> int:
    """A table's key is never 0."""
    return phrase | 1 << 62


@inlined
def phrase_key(words: Rows) -> int:
    phrase = 0
    for index in range(len(words)):
        phrase = extended(phrase, words[index])
    return as_key(phrase)


@kernel
def signature(words: Rows) -> int:
    """One bit for each word, so that titles that share words share bits."""
    bits = 0
    for index in range(len(words)):
        bits |= 1 << (scramble(words[index].hash) & 63)
    return bits


@inlined
def _is_letter(byte: int) -> bool:
    """Digits count, and so do the + and # of `c++` and `c#`."""
    if byte >= 0x80:
        return byte != _PUNCTUATION
    return 0x61 <= byte <= 0x7A or 0x30 <= byte <= 0x39 or byte == 0x2B or byte == 0x23
