"""How many runs a process keeps open, and which it closes to open another."""

import resource
import time

_MOST_OPEN = 200
_FILES_OF_A_RUN = 32
"""RocksDB's 20, and a share of the scratch files and the connections."""
_POSTS_OF_AN_OPENING = 20_000
"""Loading this many takes about as long as opening an empty run."""


def allow_more_files() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _MOST_OPEN * _FILES_OF_A_RUN
    if soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard if 0 <= hard < wanted else wanted, hard))


def most_open() -> int:
    return max(1, min(_MOST_OPEN, resource.getrlimit(resource.RLIMIT_NOFILE)[0] // _FILES_OF_A_RUN))


def dispensability(used_at: float, posts: int) -> float:
    """A run's idle time, over what opening it again would cost."""
    return (time.monotonic() - used_at) / (posts + _POSTS_OF_AN_OPENING)
