"""`make stream`: a broker, a worker, a paced replay and the live table, all stopped at the end."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from streams.exclusive import free_port
from streams.programs import TAGREUSE, Broker, Program, listening, worker_command
from tagreuse_state.errors import TagreuseError

REPLAY = ["replay", "sim:demo", "--run=demo", "--protocol=all", "--rate=1000"]


def main() -> int:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tagreuse-")))
        print("Starting Kafka. The first time, Maven fetches it.", flush=True)
        broker = stack.enter_context(Broker(folder / "broker"))
        broker.wait()
        # Settings meant for another cluster don't belong to this broker.
        environment = {k: v for k, v in os.environ.items() if not k.startswith("TAGREUSE_")}
        environment["TAGREUSE_BROKER"] = broker.address

        print("Starting a worker. The first time, it compiles the engine.", flush=True)
        port = free_port()
        command = worker_command(folder / "worker", port)
        worker = stack.enter_context(Program(command, folder / "worker.log", environment))
        worker.wait_until(lambda: listening(port))

        print(f"Replaying simulated posts. The worker is at http://127.0.0.1:{port}/", flush=True)
        replay = stack.enter_context(
            Program([*TAGREUSE, *REPLAY], folder / "replay.log", environment)
        )
        watch = stack.enter_context(subprocess.Popen([*TAGREUSE, "watch", "demo"], env=environment))
        stack.callback(watch.send_signal, signal.SIGINT)
        while watch.poll() is None:
            broker.check()
            worker.check()
            if replay.process.poll():
                replay.check()
            time.sleep(0.2)
        return watch.returncode


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(main())
    except TagreuseError as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
