"""Overlaps making a batch with using the one before it."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Batch = TypeVar("Batch")


def prefetched(batches: Iterator[Batch]) -> Iterator[Batch]:
    """Make the next batch on another core while the caller works on this one."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(lambda: next(batches, None))
        while (batch := coming.result()) is not None:
            coming = pool.submit(lambda: next(batches, None))
            yield batch
