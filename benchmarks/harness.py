"""What the benchmarks share: a row of the report, timers, and where the data is."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

TAGREUSE = (sys.executable, "-m", "tagreuse")
# A process's peak memory starts at its parent's, so the parent must be a small one.
_LAUNCHER = """
import resource, subprocess, sys, time
began = time.perf_counter()
status = subprocess.call(sys.argv[1:])
seconds = time.perf_counter() - began
print("", seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)
sys.exit(status)
"""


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
    launcher = [sys.executable, "-S", "-c", _LAUNCHER]
    done = subprocess.run([*launcher, *command], capture_output=True, text=True, **options)
    if done.returncode:
        raise RuntimeError(f"{command} failed: {done.stderr[-2000:]}")
    seconds, peak = done.stderr.split()[-2:]
    return Usage(float(seconds), int(peak) * (1 if sys.platform == "darwin" else 1024), done.stdout)


def real_data(name: str) -> Path:
    """A real dataset's folder, such as ml-10m or lastfm-2k."""
    folder = Path(os.environ.get("TAGREUSE_TEST_DATA", ""), name)
    if not folder.is_dir():
        raise NotRun(f"TAGREUSE_TEST_DATA does not name a folder that holds {name}")
    return folder.resolve()
