"""A second thread, to which a kernel hands calls of a few microseconds.

They pass through the places of a `Board`, without the GIL. Whoever needs a call done makes it if
the helper hasn't begun to, so nothing depends on there being a helper, or a free core for it.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from tagreuse_state.compiled.binding import Bound, call, prepared
from tagreuse_state.compiled.jit import entry, inlined, kernel
from tagreuse_state.compiled.lanes import aligned_zeros

Board = NDArray[np.int64]
"""A place is free, taken, or holds the address of a call that is waiting."""

_CLOSED, _FAILED, RANKING, LEARNING = range(0, 64, 16)
"""Places, on cache lines of their own."""
_FREE, _TAKEN = 0, 1
_POLLS_AWAKE, _NAP_MICROSECONDS = 1000, 200

_yield = types.ExternalFunction("sched_yield", types.intc())
_sleep = types.ExternalFunction("usleep", types.intc(types.uintc))
_THREADS = ThreadPoolExecutor(thread_name_prefix="tagreuse-helper")


def idle_board() -> Board:
    board: Board = aligned_zeros(LEARNING + 16, np.int64)
    return board


@contextmanager
def board_for(helped: bool) -> Iterator[Board]:
    """Around a kernel, which must `finish` all that it hands over."""
    board, helper = idle_board(), None
    try:
        if helped:
            _help(np.ones_like(board))  # It is compiled in this thread, where Ctrl-C can stop that.
            with suppress(RuntimeError):  # No work can be submitted once the main thread has ended.
                helper = _THREADS.submit(_help_or_fail, board)
        yield board
    finally:
        board[_CLOSED] = True
        if helper and board[_FAILED]:
            helper.result()


@inlined
def hand_over(board: Board, place: int, row: Bound, state: Any, occasion: Any) -> None:
    """`visit`, once the call that was in this place has been made."""
    finish(board, place)
    _swap(board, place, _FREE, prepared(row, state, occasion))


@kernel
def finish(board: Board, place: int) -> None:
    while not _make_call(board, place) and _peek(board, place) != _FREE:
        if _peek(board, _FAILED):
            raise RuntimeError("the helper has failed")
        if not _make_call(board, LEARNING):
            _yield()


def _help_or_fail(board: Board) -> None:
    try:
        _help(board)
    except BaseException:
        board[_FAILED] = True
        raise


@entry
def _help(board: Board) -> None:
    idle = 0
    while not _peek(board, _CLOSED):
        if _make_call(board, RANKING) or _make_call(board, LEARNING):
            idle = 0
        elif idle < _POLLS_AWAKE:
            idle += 1
            _yield()
        else:
            _sleep(_NAP_MICROSECONDS)


@inlined
def _make_call(board: Board, place: int) -> bool:
    waiting = _peek(board, place)
    if waiting <= _TAKEN or not _swap(board, place, waiting, _TAKEN):
        return False
    call(waiting)
    return _swap(board, place, _TAKEN, _FREE)


def _item(context: Any, builder: Any, called: Any, values: Any) -> Any:
    return builder.gep(
        context.make_array(called.args[0])(context, builder, values[0]).data, values[1:2]
    )


def _atomic_read(_: Any, words: Any, place: Any) -> Any:
    def generate(context: Any, builder: Any, called: Any, values: Any) -> Any:
        return builder.load_atomic(_item(context, builder, called, values), "acquire", 8)

    return types.int64(words, types.int64), generate


def _atomic_swap(_: Any, words: Any, place: Any, old: Any, new: Any) -> Any:
    def generate(context: Any, builder: Any, called: Any, values: Any) -> Any:
        swap = builder.cmpxchg(_item(context, builder, called, values), *values[2:], "seq_cst")
        return builder.extract_value(swap, 1)

    return types.boolean(words, types.int64, types.int64, types.int64), generate


_peek: Callable[[Board, int], int] = intrinsic(_atomic_read)
_swap: Callable[[Board, int, int, int], bool] = intrinsic(_atomic_swap)
"""Replace a word if it has the old value, and say whether it had."""
