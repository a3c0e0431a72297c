"""What the benchmarks share: a row of the report, timers, and where the data is."""

import os
import re
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE
from typing import NamedTuple

from tagreuse_state.files import size_of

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


class Memory(threading.Thread):
    """Follows a process's own memory, which leaves out the system's cache of files. Linux only."""

    def __init__(self, pid: int) -> None:
        super().__init__(daemon=True)
        self._status, self.peak = Path(f"/proc/{pid}/status"), 0
        self.start()

    def run(self) -> None:
        with suppress(OSError):
            while sizes := re.findall(r"Rss(?:Anon|Shmem):\s*(\d+)", self._status.read_text()):
                self.peak = max(self.peak, 1024 * sum(map(int, sizes)))
                time.sleep(0.02)


def run(command: Sequence[str | Path], **options: object) -> Usage:
    """Run a process to its end, which must be a success."""
    began = time.perf_counter()
    process = subprocess.Popen(command, stdout=PIPE, stderr=PIPE, text=True, **options)
    memory = Memory(process.pid)
    output, errors = process.communicate()
    if process.returncode:
        raise RuntimeError(f"{command} failed: {errors[-2000:]}")
    return Usage(time.perf_counter() - began, memory.peak, output)


def size_on_disk(folder: Path) -> int:
    return sum(map(size_of, folder.rglob("*")))


def real_data(name: str) -> Path:
    """A real dataset's folder, such as ml-10m or lastfm-2k."""
    folder = Path(os.environ.get("TAGREUSE_TEST_DATA", ""), name)
    if not folder.is_dir():
        raise NotRun(f"TAGREUSE_TEST_DATA does not name a folder that holds {name}")
    return folder.resolve()
