"""The distinct words of one post or question."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagreuse_state.compiled.jit import inlined, kernel, pasted
from tagreuse_state.compiled.table import Row, Rows, scramble
from tagreuse_state.content.packing import POST_KEY
from tagreuse_state.content.vectors import vector_in
from tagreuse_state.content.words import (
    IN_TEXT,
    IN_TITLE,
    IS_HOST,
    MAX_WORDS,
    WORD,
    Contents,
    split,
)

HAS_CONTENT, HAS_VECTOR = 1, 2
"""Stand-ins for stems, which make a chain of the posts with more than a title, or a vector."""
_SLOTS = 2048
_TITLE_WEIGHT = 3

TERM = np.dtype(
    [
        ("stem", "i8"),
        ("slot", "i4"),
        ("fields", "i4"),  # where it occurs
        ("weight", "f4"),  # the words' weights make a unit vector
        ("rarity", "f4"),
        ("public", "i4"),  # `mentions.look_up_terms` fills these four
        ("private", "i4"),
        ("posts", "i4"),
        ("shared", "?"),
        ("telling", "?"),
    ],
    align=True,
)


class Terms(NamedTuple):
    """Scratch."""

    head: Row
    """How many `words` there are, how many `distinct` ones, and `terms` with the stand-ins.

    The `signature` has a bit for each word of the title, so that alike titles share bits.
    """
    words: Rows
    rows: Rows
    slots: NDArray[np.int16]
    """Open addressing: one more than a place in `rows`."""

    @classmethod
    def blank(cls) -> Terms:
        head = np.zeros(1, [(name, "i8") for name in ("words", "distinct", "terms", "signature")])[
            0
        ]
        rows = np.zeros(MAX_WORDS + 2, TERM)
        return cls(head, np.zeros(MAX_WORDS, WORD), rows, np.zeros(_SLOTS, np.int16))


@kernel
def read_terms(contents: Contents, index: int, terms: Terms) -> None:
    head = terms.head
    for term in terms.rows[: head.terms]:
        terms.slots[term.slot] = 0
    head.words, head.terms, fields, norm = split(contents, index, terms.words), 0, 0, 0.0
    head.signature = 0
    for word in terms.words[: head.words]:
        term = _add(terms, word.stem)
        term.fields |= word.field
        term.weight += _TITLE_WEIGHT if word.field == IN_TITLE else 1
        fields |= word.field
        head.signature |= (word.field == IN_TITLE) << (scramble(word.stem) & 63)
    head.distinct = head.terms
    for term in terms.rows[: head.distinct]:
        norm += term.weight
    for term in terms.rows[: head.distinct]:
        term.weight = math.sqrt(term.weight / norm)
    has_vector = len(vector_in(meaning_of(contents, index), POST_KEY)) > 0
    if has_vector or fields & (IS_HOST | IN_TEXT):
        _add(terms, HAS_CONTENT)
    if has_vector:
        _add(terms, HAS_VECTOR)


@pasted
def meaning_of(contents: Contents, index: int) -> NDArray[np.uint8]:
    return contents.meanings.data[
        contents.meanings.starts[index] : contents.meanings.starts[index + 1]
    ]


@inlined
def place_of(terms: Terms, stem: int) -> int:
    """A stem's place in `rows`, or -1. Its low 32 bits suffice."""
    return int(terms.slots[_slot(terms, stem)] - 1)


@inlined
def _slot(terms: Terms, stem: int) -> int:
    slot = scramble(stem & 0xFFFFFFFF) & _SLOTS - 1
    while terms.slots[slot] and (terms.rows[terms.slots[slot] - 1].stem ^ stem) & 0xFFFFFFFF:
        slot = slot + 1 & _SLOTS - 1
    return slot


@inlined
def _add(terms: Terms, stem: int) -> Row:
    slot = _slot(terms, stem)
    if not terms.slots[slot]:
        term = terms.rows[terms.head.terms]
        term.stem, term.slot, term.fields = stem, slot, 0
        term.weight = term.rarity = term.telling = 0
        terms.slots[slot] = terms.head.terms = terms.head.terms + 1
    return terms.rows[terms.slots[slot] - 1]
