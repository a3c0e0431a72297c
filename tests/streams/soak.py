"""`python -m tests.streams.soak`: random faults, with the results checked after every ten."""

import tempfile
import time
from collections import Counter
from pathlib import Path

import click

from streams.programs import Broker
from tests.streams.chaos import Chaos
from tests.streams.rig import Rig

ROUND = 10


@click.command(help=__doc__)
@click.option("--faults", default=100, show_default=True)
@click.option("--seed", default=0, show_default=True)
def soak(faults, seed):
    began, struck = time.monotonic(), Counter()
    with tempfile.TemporaryDirectory() as folder, Broker(Path(folder, "broker")) as broker:
        broker.wait()
        with Rig(broker.address, folder) as rig:
            try:
                chaos = Chaos(rig, seed, broker)
                while struck.total() < faults:
                    struck.update(
                        chaos.strike() for _ in range(min(ROUND, faults - struck.total()))
                    )
                    chaos.finish()
                    print(f"Exact after {struck.total()} faults.", flush=True)
                    if struck.total() < faults:
                        rig.run("runs", "delete", chaos.replayed)
                        chaos.begin()
            except BaseException:
                print(rig.logs())
                raise
    counts = ", ".join(f"{name} {count}" for name, count in struck.most_common())
    print(f"{chaos.rounds} rounds in {(time.monotonic() - began) / 60:.0f} minutes: {counts}")


if __name__ == "__main__":
    soak()
