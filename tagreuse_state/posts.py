"""A batch of posts in columns: what the engine takes and what a replay sends."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from tagreuse_state.changes import MEANING, PHRASES, EmbeddedPost, Post, UndatedPost, VersionOnePost
from tagreuse_state.content.packing import packed
from tagreuse_state.errors import TagreuseError
from tagreuse_state.formats import VERSION, Format
from tagreuse_state.limits import LATEST_TIME, MAX_TAGS_PER_POST
from tagreuse_state.tags import distinct_tags

SCORED = 1
HELD_OUT = 2
"""Never learned."""
PRIVATE = 4
"""Learned for its owner alone."""
WIDE = 8
"""Only its first tags are paired. State of version 1 has wide posts without this flag."""

# These say how to take a post, and aren't stored with it.
LIVE = 16
"""It counts at its exact time. A dataset's post counts at its whole second."""
RAISED = 32
"""Its time is raised to its user's latest."""
YIELDS = 64
"""It is passed over if the post that it would replace is later."""
KEEPS_PRIVACY = 128
"""It is private if the post that it replaces was."""

_RULES = {Post: LIVE | YIELDS, UndatedPost: LIVE, VersionOnePost: LIVE | RAISED}
_PRIVACY = {True: PRIVATE, False: 0, None: KEEPS_PRIVACY}

_FORMAT = Format(msgspec.msgpack)


def _rules(post: Post) -> int:
    if isinstance(post, EmbeddedPost):
        return _RULES[UndatedPost if post.undated else Post]
    return _RULES[type(post)]


def _meaning(post: Post) -> bytes:
    if isinstance(post, EmbeddedPost):
        return post.meaning
    return packed(post.vector) if post.vector else b""


def starts_of(lengths: ArrayLike) -> NDArray[np.int64]:
    """Where each of these consecutive pieces starts, and where the last one ends."""
    starts = np.zeros(np.size(lengths) + 1, np.int64)
    np.add.accumulate(lengths, dtype=np.int64, out=starts[1:])
    return starts


class Texts(NamedTuple):
    """Strings laid end to end: number i is the UTF-8 in `data[starts[i]:starts[i + 1]]`."""

    data: NDArray[np.uint8]
    starts: NDArray[np.int64]

    @classmethod
    def joined(cls, data: bytes, lengths: ArrayLike) -> Self:
        return cls(np.frombuffer(bytearray(data), np.uint8), starts_of(lengths))

    @classmethod
    def of(cls, strings: Iterable[str]) -> Self:
        return cls.of_bytes([string.encode() for string in strings])

    @classmethod
    def of_bytes(cls, pieces: Sequence[bytes]) -> Self:
        starts = np.fromiter(itertools.accumulate(map(len, pieces), initial=0), np.int64)
        return cls(np.frombuffer(bytearray().join(pieces), np.uint8), starts)

    @classmethod
    def blank(cls, count: int) -> Self:
        return cls(np.zeros(0, np.uint8), np.zeros(count + 1, np.int64))

    def pieces(self) -> list[bytes]:
        data = self.data.tobytes()
        return [data[start:stop] for start, stop in itertools.pairwise(self.starts.tolist())]

    def between(self, start: int, stop: int) -> Texts:
        starts = self.starts[start : stop + 1]
        return Texts(self.data[starts[0] : starts[-1]], starts - starts[0])


class Columns(NamedTuple):
    users: Texts
    resources: Texts
    tags: Texts
    """Normalised. Post i has those from `tag_starts[i]` up to `tag_starts[i + 1]`."""
    spellings: Texts
    """One for each tag; empty where it is spelled as normalised."""
    phrases: tuple[Texts, ...]
    """One for each of `PHRASES` and for `MEANING`; empty where a post has none."""
    tag_starts: NDArray[np.int64]
    times: NDArray[np.float64]
    flags: NDArray[np.uint8]


class _Head(msgspec.Struct, array_like=True):
    version: int


class _Encoded(_Head):
    """MessagePack. Lengths and sizes are little-endian uint32, times little-endian float64."""

    texts: list[tuple[bytes, bytes]] = []
    """The data and the lengths of each of `Posts.texts`."""
    sizes: bytes = b""
    times: bytes = b""
    flags: bytes = b""


@dataclass(frozen=True, eq=False)
class Posts:
    columns: Columns
    words: tuple[Texts, ...] = ()
    """Their titles, addresses and texts, once `content.words` has split them."""

    def __len__(self) -> int:
        return len(self.times)

    @property
    def times(self) -> NDArray[np.float64]:
        return self.columns.times

    @property
    def texts(self) -> tuple[Texts, ...]:
        """In the order in which they are encoded, where later fields come last."""
        users, resources, tags, spellings, (title, *later) = self.columns[:5]
        return users, resources, title, tags, spellings, *later

    @property
    def sizes(self) -> NDArray[np.int64]:
        """How many tags each post has."""
        return np.diff(self.columns.tag_starts)

    @classmethod
    def of(cls, posts: Sequence[Post]) -> Self:
        """Live posts, every one of which is scored."""
        tags = [distinct_tags(post.tags) for post in posts]
        assignments = [pair for spelled in tags for pair in spelled.items()]
        phrases = (Texts.of(getattr(post, name) or "" for post in posts) for name in PHRASES)
        return cls(
            Columns(
                Texts.of(post.user for post in posts),
                Texts.of(post.resource for post in posts),
                Texts.of(tag for tag, _ in assignments),
                Texts.of("" if spelling == tag else spelling for tag, spelling in assignments),
                (*phrases, Texts.of_bytes(list(map(_meaning, posts)))),
                starts_of([len(spelled) for spelled in tags]),
                np.array([post.time for post in posts], np.float64),
                np.array([SCORED | _rules(it) | _PRIVACY[it.private] for it in posts], "u1"),
            )
        )

    def slice(self, start: int, stop: int) -> Posts:
        whole = self.columns
        tag_starts = whole.tag_starts[start : stop + 1]
        first_tag, last_tag = tag_starts[0], tag_starts[-1]
        return Posts(
            Columns(
                whole.users.between(start, stop),
                whole.resources.between(start, stop),
                whole.tags.between(first_tag, last_tag),
                whole.spellings.between(first_tag, last_tag),
                tuple(phrases.between(start, stop) for phrases in whole.phrases),
                tag_starts - first_tag,
                whole.times[start:stop],
                whole.flags[start:stop],
            ),
            tuple(texts.between(start, stop) for texts in self.words),
        )

    def encode(self) -> bytes:
        return msgspec.msgpack.encode(
            _Encoded(
                VERSION,
                [
                    (texts.data.tobytes(), np.diff(texts.starts).astype("<u4").tobytes())
                    for texts in self.texts
                ],
                self.sizes.astype("<u4").tobytes(),
                self.times.astype("<f8").tobytes(),
                self.columns.flags.tobytes(),
            )
        )

    @classmethod
    def decode(cls, raw: bytes) -> Self:
        """Kernels check no bounds, so this checks everything that they rely on."""
        try:
            version = msgspec.msgpack.decode(raw, type=_Head).version
            encoded = _FORMAT.decode(raw, _Encoded, "the batch", version)
            users, resources, title, tags, spellings, *later = (
                Texts.joined(data, np.frombuffer(lengths, "<u4")) for data, lengths in encoded.texts
            )
            tag_starts = starts_of(np.frombuffer(encoded.sizes, "<u4"))
            times = np.frombuffer(encoded.times, "<f8").astype(np.float64)
            flags = np.frombuffer(encoded.flags, np.uint8).copy()
            phrases = (title, *later, *[Texts.blank(len(times))] * MEANING)[: MEANING + 1]
            posts = cls(
                Columns(users, resources, tags, spellings, phrases, tag_starts, times, flags)
            )
            posts._check()
        except (msgspec.DecodeError, ValueError, RecursionError) as error:
            raise TagreuseError(f"unreadable batch of posts: {error}") from error
        return posts

    def _check(self) -> None:
        columns, sizes = self.columns, self.sizes
        counts = [len(self)] * 3 + [columns.tag_starts[-1]] * 2 + [len(self)] * MEANING
        if not len(sizes) == len(columns.flags) == len(self) or any(
            len(texts.starts) != count + 1 or texts.starts[-1] != len(texts.data)
            for texts, count in zip(self.texts, counts, strict=True)
        ):
            raise ValueError("its columns differ in length")
        if not np.all((sizes >= 1) & (sizes <= MAX_TAGS_PER_POST)):
            raise ValueError(f"a post must have from 1 to {MAX_TAGS_PER_POST:,} tags")
        if not np.all((self.times >= 0) & (self.times <= LATEST_TIME)):
            raise ValueError("a post's time must lie between 1970 and 2200")
