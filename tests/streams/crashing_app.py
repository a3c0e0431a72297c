"""The worker, rigged to die the third time that it reaches the step named in CRASH_AT."""

import functools
import os
import signal
from pathlib import Path

from streams.app import app
from streams.worker.client import KafkaClient
from tagreuse_state.storage.store import Store

__all__ = ["app"]

reached = 0


def step(name):
    global reached
    reached += name == os.environ["CRASH_AT"]
    if reached == 3:
        os.kill(os.getpid(), signal.SIGKILL)


def surround(owner, method, name):
    original = getattr(owner, method)

    @functools.wraps(original)
    def rigged(*arguments, **options):
        step(f"before {name}")
        result = original(*arguments, **options)
        step(f"after {name}")
        return result

    setattr(owner, method, rigged)


async def send(link, role, messages, partition=0, original=KafkaClient.send):
    await original(link, role, messages, partition)
    if messages:
        step(f"after sending to {role}")


surround(Store, "write", "the state is written")
surround(Path, "replace", "the bookmark is moved into place")
KafkaClient.send = send
