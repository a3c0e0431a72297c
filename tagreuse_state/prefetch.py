"""Overlaps making a batch with using the one before it."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import wraps
from itertools import chain, pairwise


def prefetched[Batch](batches: Iterator[Batch]) -> Iterator[Batch]:
    """Make the next batch on another core while the caller works on this one."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(lambda: next(batches, None))
        while (batch := coming.result()) is not None:
            coming = pool.submit(lambda: next(batches, None))
            yield batch


def one_behind[Batch](work: Callable[[Batch], Batch], batches: Iterator[Batch]) -> Iterator[Batch]:
    """Work on each batch on another core. The next is made here, where Ctrl-C can stop that."""
    with ThreadPoolExecutor(1) as pool:
        begun = (pool.submit(work, batch) for batch in batches)
        yield from (it.result() for it, _ in pairwise(chain(begun, [None])) if it)


def one_ahead[**Arguments, Batch](
    make: Callable[Arguments, Iterator[Batch]],
) -> Callable[Arguments, Iterator[Batch]]:
    """Decorates a generator so that its batches are `prefetched`."""
    return wraps(make)(lambda *args, **kwargs: prefetched(make(*args, **kwargs)))
