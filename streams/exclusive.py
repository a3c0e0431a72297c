"""Claims on a folder and a port, so that a clash between two processes names its cause."""

import fcntl
import os
import socket
from pathlib import Path

from tagreuse_state.errors import TagreuseError


def claim_folder(folder: Path, owner: str, option: str) -> None:
    """Hold `folder` until this process, or the program that it becomes, ends."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = os.open(folder / "tagreuse.lock", os.O_CREAT | os.O_RDWR, 0o600)
    os.set_inheritable(lock, True)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(lock)
        raise TagreuseError(
            f"Another {owner} is using the data folder {folder}. Give this one its own: {option}"
        ) from None


def check_port(host: str, port: int, option: str) -> None:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error
        raise TagreuseError(
            f"Can't listen on port {port} of {host}: {cause}. Choose another with {option}"
        ) from None


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        port: int = server.getsockname()[1]
        return port
