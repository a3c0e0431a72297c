"""What the benchmarks share: a row of the report, timers, and where the data is."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

TAGREUSE = (sys.executable, "-m", "tagreuse")


class Row(NamedTuple):
    work: str
    """Says "simulated" where the data is."""
    ours: str
    baseline: str = ""
    ratio: float | None = None
    """How many times better than the baseline."""
    target: str = ""
    met: bool | None = None


class NotRun(Exception):
    """A benchmark lacks something. The report says what."""


class Usage(NamedTuple):
    seconds: float
    peak_bytes: int
    output: str


def timed(work: Callable[[], object], repeats: int = 1) -> float:
    """The shortest of some runs, in seconds."""
    seconds = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - began)
    return min(seconds)


def run(command: Sequence[str | Path], **options: object) -> Usage:
    """Run a process to its end, which must be a success."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        began = time.perf_counter()
        process = subprocess.Popen(command, stdout=output, stderr=errors, **options)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            raise RuntimeError(f"{command} failed: {errors.read()[-2000:]}")
        return Usage(
            seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024), output.read()
        )


def real_data(name: str) -> Path:
    """A real dataset's folder, such as ml-10m or lastfm-2k."""
    folder = Path(os.environ.get("TAGREUSE_TEST_DATA", ""), name)
    if not folder.is_dir():
        raise NotRun(f"TAGREUSE_TEST_DATA does not name a folder that holds {name}")
    return folder.resolve()
