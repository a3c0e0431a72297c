"""How long a user waits for the smallest jobs, and for the first run's compilation."""

import os
import tempfile
from collections.abc import Iterator

from benchmarks.harness import TAGREUSE, Row, real_data, run


def within(work: str, seconds: float, limit: float) -> Row:
    return Row(work, f"{seconds:.2f} s", target=f"{limit} s", met=seconds <= limit)


def measure() -> Iterator[Row]:
    yield within("`--help`", min(run([*TAGREUSE, "--help"]).seconds for _ in range(5)), 0.15)
    with tempfile.TemporaryDirectory() as empty:
        first = run([*TAGREUSE, "evaluate", "sim:demo"], env=os.environ | {"TAGREUSE_CACHE": empty})
    yield within("The first `evaluate sim:demo`, compilation included", first.seconds, 30)
    command = [*TAGREUSE, "evaluate", real_data("ml-10m"), "--algorithms", "counting"]
    best = min(run(command).seconds for _ in range(4))
    yield within("`evaluate` on ml-10m, counting algorithms", best, 1.5)
