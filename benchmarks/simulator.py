"""Fitting the simulator, and an experiment's arm."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import tagreuse
from benchmarks.harness import TAGREUSE, Row, run, timed

MILLION = "sim:delicious:scale=0.691"


def measure() -> Iterator[Row]:
    with TemporaryDirectory() as folder:
        fit = [*TAGREUSE, "fit", "--overwrite", "-o", Path(folder, "site.json")]
        run([*fit, "sim:demo:scale=0.01"])  # compiles
        seconds = run([*fit, "sim:lastfm:scale=1.41"]).seconds
    yield Row("`fit`, 100,000 simulated posts", f"{seconds:.0f} s", target="60 s", met=seconds < 60)

    for name in "mp", "bll_ac_mp_r":
        tagreuse.experiment("sim:demo:scale=0.01", name, seeds=1)
        seconds = timed(partial(tagreuse.experiment, MILLION, name, seeds=1))
        work = f"`experiment`, a million simulated posts: `none` and `{name}`"
        yield Row(work, f"{seconds:.0f} s", target="60 s", met=seconds < 60)
