"""The command, or the Python call, that a result is being made by."""

import functools
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

from tagreuse_state.errors import printable

COMMAND: ContextVar[str] = ContextVar("command", default="")


@functools.cache
def release() -> str:
    from importlib import metadata

    try:
        return metadata.version("tagreuse")
    except metadata.PackageNotFoundError:  # run from a checkout
        return ""


@contextmanager
def running(command: str) -> Iterator[None]:
    """The outermost command is the one that counts."""
    token = COMMAND.set(COMMAND.get() or printable(command))
    try:
        yield
    finally:
        COMMAND.reset(token)


def recorded[**Arguments, Result](
    function: Callable[Arguments, Result],
) -> Callable[Arguments, Result]:
    @functools.wraps(function)
    def call(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        with running(_call(function.__name__, *arguments, **options)):
            return function(*arguments, **options)

    return call


def _call(function: str, /, *arguments: object, **options: object) -> str:
    named = (f"{name}={_as_code(value)}" for name, value in options.items())
    return f"tagreuse.{function}({', '.join([*map(_as_code, arguments), *named])})"


def _as_code(value: object) -> str:
    """What can't be written out, such as a frame, is named by its type in angle brackets."""
    if type(value).__module__ == "numpy" and hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, str | os.PathLike):
        return repr(os.fspath(value))
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_as_code, value))}]"
    if isinstance(value, Mapping):
        return f"{{{', '.join(f'{key!r}: {_as_code(it)}' for key, it in value.items())}}}"
    if value is None or isinstance(value, int | float):
        return str(value)
    if type(value).__module__ == "datetime":
        return repr(str(value))
    if type(value).__module__ == "producers.dataset" and (origin := value.loaded):  # type: ignore[attr-defined]
        source, options = origin.source or origin.posts, origin.options.given()
        return _call("load", source, **options) if options else _as_code(source)
    return getattr(value, "__name__", f"<{type(value).__name__}>")
