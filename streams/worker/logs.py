"""Keeps the worker's log readable while a broker is away."""

import logging
import time

QUIET_SECONDS = 10
ROUTINE = ("GroupCoordinatorNotAvailableError", "because it is rebalancing")
"""What aiokafka complains of on a new broker, and whenever a worker joins."""


class RepeatFilter(logging.Filter):
    """aiokafka repeats each complaint ten times a second."""

    def __init__(self) -> None:
        super().__init__()
        self._said: dict[tuple[str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if not record.name.startswith("aiokafka") or record.levelno < logging.WARNING:
            return True
        place, now = (record.pathname, record.lineno), time.monotonic()
        if now < self._said.get(place, 0) or any(it in record.getMessage() for it in ROUTINE):
            return False
        self._said[place] = now + QUIET_SECONDS
        return True


def quieten_the_log() -> None:
    logging.getLogger("kafka").propagate = False  # Its failures reach the user as errors.
    for handler in logging.getLogger().handlers:
        handler.addFilter(RepeatFilter())
