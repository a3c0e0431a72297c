"""What became of a run's latest live changes, for the requests that sent them."""

from collections import deque
from collections.abc import Iterable, Sequence
from itertools import takewhile

from tagreuse_state.changes import PassedOver

_REMEMBERED = 100_000


class Receipts:
    """Changes go by their positions on the posts topic. None of this is stored."""

    def __init__(self) -> None:
        self._passed_over: deque[PassedOver] = deque()
        self._known = range(0)

    def note(self, entry: Sequence[int], part: slice, passed_over: Iterable[PassedOver]) -> None:
        """For the next part of an entry that has these positions. Version 1 had none."""
        if not (positions := entry[part]):
            return
        start = self._known.start if self._known else positions[0]
        self._passed_over += (PassedOver(positions[it.change - 1], it.reason) for it in passed_over)
        while len(self._passed_over) > _REMEMBERED:
            start = self._passed_over.popleft().change + 1
        self._known = range(start, positions[-1] + 1)

    def between(self, first: int, last: int) -> list[PassedOver] | None:
        """None unless all of these changes are known to have been applied."""
        if first not in self._known or last not in self._known:
            return None
        latest = takewhile(lambda it: it.change >= first, reversed(self._passed_over))
        return [it for it in latest if it.change <= last][::-1]
