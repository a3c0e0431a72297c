"""Starting and stopping the pipeline's programs on this machine, for the demo and the tests."""

import socket
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Self

from streams.exclusive import free_port
from tagreuse_state.errors import TagreuseError

TAGREUSE = (sys.executable, "-m", "tagreuse")
FAUST = (sys.executable, "-m", "faust")


class Program:
    """A background process whose output goes to a file. Leaving the `with` block stops it."""

    def __init__(
        self, command: Sequence[str], log: Path, environment: Mapping[str, str] | None = None
    ) -> None:
        self.log = log
        with log.open("w") as output:
            self.process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=environment
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    @property
    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def check(self) -> None:
        if self.process.poll() is not None:
            raise TagreuseError(f"The {self.log.stem} has ended:\n{self.output[-2000:]}")

    def wait_until(self, ready: Callable[[], object], seconds: float = 600) -> None:
        deadline = time.monotonic() + seconds
        while not ready():
            self.check()
            if time.monotonic() > deadline:
                raise TagreuseError(f"The {self.log.stem} is not ready:\n{self.output[-2000:]}")
            time.sleep(0.1)


class Broker(Program):
    def __init__(self, folder: Path, port: int | None = None, *options: str) -> None:
        self.folder, self.port = folder, port or free_port()
        self.address = f"127.0.0.1:{self.port}"
        folder.mkdir(parents=True, exist_ok=True)
        command = [*TAGREUSE, "broker", f"--port={self.port}", f"--data-dir={folder}", *options]
        super().__init__(command, folder / "broker.log")

    def wait(self) -> None:
        self.wait_until(lambda: "Kafka Server started" in self.output)


def listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def worker_command(folder: Path, port: int, app: str = "streams.app") -> list[str]:
    return [*FAUST, "-A", app, f"--datadir={folder}", "worker", f"--web-port={port}"]
