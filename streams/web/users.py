"""Whom a run knows."""

import msgspec
import numpy as np

from tagreuse_state.compiled.table import filled
from tagreuse_state.memory.folksonomy import Folksonomy
from tagreuse_state.memory.names import look_up, strings_of

LATEST = 5


class User(msgspec.Struct):
    user: str
    posts: int


class Users(msgspec.Struct):
    """Users with posts, and how many people must have used a tag before others are offered it."""

    users: list[User]
    min_people: int


def find_users(state: Folksonomy, user: str | None) -> list[User]:
    """This one if they have posts, or else those who posted last."""
    users = filled(state.users)
    if user is None:
        rows = np.argpartition(-users["latest_post"], min(LATEST, len(users) - 1))[:LATEST]
        rows = rows[np.argsort(-users["latest_post"][rows])]
    else:
        rows = look_up(state.text, state.users, [user]).astype(np.intp)
    rows = rows[(rows > 0) & (users["posts"][rows] > 0)]
    names = strings_of(state.text, state.users, rows)
    return list(map(User, names, users["posts"][rows].tolist(), strict=True))
