"""A run's surviving posts, as JSON Lines that the API and the readers take."""

from collections.abc import Iterator
from itertools import islice

import msgspec
import numpy as np

from tagreuse_state.compiled.table import Rows, Table, copied
from tagreuse_state.engine import Engine
from tagreuse_state.memory.folksonomy import Folksonomy
from tagreuse_state.memory.names import look_up
from tagreuse_state.memory.revision import posts_of
from tagreuse_state.posts import PRIVATE

_POSTS_AT_ONCE = 250


def surviving_posts(engine: Engine, simulated: bool, user: str | None) -> Iterator[bytes]:
    """Pieces of JSON Lines, oldest first, as a rebuild will take them.

    The engine may go on once this has returned.
    """
    state = engine.state
    if user is not None:
        posts = posts_of(state, int(look_up(state.text, state.users, [user])[0]))
        return iter(list(_lines(state, posts, simulated)))
    needed = "text", "users", "resources", "tags", "phrases", "posts", "assignments"
    tables = {name: getattr(state, name) for name in needed}
    state = state._replace(**{n: it._replace(rows=copied(it)) for n, it in tables.items()})
    return _lines(state, np.flatnonzero(state.posts.rows["size"]), simulated)


def _lines(state: Folksonomy, numbers: Rows, simulated: bool) -> Iterator[bytes]:
    text = state.text.rows.data
    numbers = numbers[np.argsort(state.posts.rows["time"][numbers], kind="stable")]

    def texts(names: Table, rows: Rows) -> list[str]:
        starts, lengths = (names.rows[it][rows].tolist() for it in ("text_start", "text_length"))
        return [str(text[at : at + n], "utf-8") for at, n in zip(starts, lengths, strict=True)]

    for start in range(0, len(numbers), _POSTS_AT_ONCE):
        posts = state.posts.rows[numbers[start : start + _POSTS_AT_ONCE]]
        spans = posts[["first_assignment", "size"]].tolist()
        uses = state.assignments.rows[[first + i for first, size in spans for i in range(size)]]
        spellings = texts(state.phrases, uses["spelling"]), texts(state.tags, uses["tag"])
        tags = (spelling or tag for spelling, tag in zip(*spellings, strict=True))
        lines = []
        for user, resource, title, (size, time, flags) in zip(
            texts(state.users, posts["user"]),
            texts(state.resources, posts["resource"]),
            texts(state.phrases, posts["title"]),
            posts[["size", "time", "flags"]].tolist(),
            strict=True,
        ):
            line = {"user": user, "resource": resource, "tags": list(islice(tags, size))}
            optional = {"title": title, "private": bool(flags & PRIVATE), "simulated": simulated}
            present = {name: value for name, value in optional.items() if value}
            lines.append({**line, "time": int(time) if time.is_integer() else time, **present})
        yield msgspec.json.Encoder().encode_lines(lines)
