"""How kernels are compiled and cached. Only this and `linking` use numba's private names.

Kernels run without numba's reference counting, which would cost more than the work itself on
state made of dozens of arrays. So they can't allocate: Python makes room and hands them scratch.
"""

import functools
import hashlib
import logging
import re
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba
from numba.core import event

from tagreuse_state.compiled import bundles  # noqa: F401 (it tells numba how to type our tuples)
from tagreuse_state.compiled.linking import EntryCompiler, KernelCompiler
from tagreuse_state.files import cache_folder

_OPTIONS = {"_nrt": False, "error_model": "numpy"}
_PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(r"^(?:from|import) ((\w+)[\w.]*)( import \([^)]*|.*)", re.M)
_NUMBA_CONFIG = threading.Lock()
EXAMINES_ALL = False
"""The tests set it, to hold `unexamined` entries to their word."""


def kernel[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    """Compile a function that only other kernels call."""
    # Unless it is said, `forceinline` is inherited from the first caller.
    own = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": False}
    function.__annotations__ = {}  # numba would evaluate them, before a visitor's class exists.
    compiled = numba.njit(pipeline_class=KernelCompiler, **_OPTIONS | own | options)(function)
    resolve = compiled.get_call_template
    compiled.get_call_template = lambda args, keywords: resolve(tuple(map(_widen, args)), keywords)
    return cast(Function, compiled)


def _widen(argument: Any) -> Any:
    """Spare a kernel from being compiled again for each width of integer and each constant."""
    signed = isinstance(argument, numba.types.Integer) and argument.signed
    return numba.int64 if signed else numba.types.unliteral(argument)


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a kernel so small that calling it would cost more than its body."""
    return kernel(function, forceinline=True)


def pasted[Function: Callable[..., Any]](function: Function) -> Function:
    """Paste a function into its callers. Only so can it return part of an array."""
    return kernel(function, inline="always")


def entry[Function: Callable[..., Any]](
    function: Function, *, reaches: type | None = None, **options: Any
) -> Function:
    """Compile a function that Python calls. It releases the GIL, and is cached on disk.

    numba notices changes to a function's own file only, so the cache folder is named after every
    module that is imported by the function, or by a class that it `reaches`. It lies outside the
    install, which may be read-only.
    """
    sources = sorted(_sources(function.__module__) | _sources((reaches or function).__module__))
    code = b"".join(map(_read, sources)) + str(reaches).encode()
    digest = hashlib.sha256(code + b"checked" * bool(numba.config.BOUNDSCHECK)).hexdigest()
    root = _cache_root()
    compiler = numba.njit(
        pipeline_class=EntryCompiler,
        cache=bool(root),
        nogil=True,
        no_cfunc_wrapper=True,
        **_OPTIONS | options,
    )
    with _NUMBA_CONFIG:
        users_folder = numba.config.CACHE_DIR
        numba.config.CACHE_DIR = str(Path(root or "", digest[:16]))
        try:
            compiled = compiler(function)
        finally:
            numba.config.CACHE_DIR = users_folder
    if root:
        # Loading would first import all of the compiler, which is a quarter of a short run.
        compiled._cache.load_overload = compiled._cache._load_overload
    return cast(Function, compiled)


def unexamined[Function: Callable[..., Any]](compiled: Function) -> Function:
    """An entry whose arguments must always have the same types, as only the first are looked at.

    With large tuples numba takes twenty times as long to work out the types as to make the call.
    """
    overloads = cast(Any, compiled).overloads

    def call(*arguments: Any) -> Any:
        if EXAMINES_ALL or not overloads:
            result = compiled(*arguments)
            assert len(overloads) == 1, f"{compiled} was given other types"
            return result
        return next(iter(overloads.values())).entry_point(*arguments)

    return cast(Function, call)


_read = functools.cache(Path.read_bytes)


@functools.cache
def _cache_root() -> Path | None:
    if folder := cache_folder():
        return folder / "kernels"
    logging.getLogger("tagreuse").warning(
        "Can't write to the cache folder, so every run compiles. Name another in TAGREUSE_CACHE."
    )
    return None


@functools.cache
def _sources(module: str) -> frozenset[Path]:
    """The module's file and those of its package or this one that it imports, directly or not."""
    if not (path := _file_of(module)):
        return frozenset()  # It is a name within a module.
    imported = set()
    for package, top, names in re.findall(_IMPORT, path.read_text("utf-8")):
        if top in (_PACKAGE.name, module.partition(".")[0]):
            imported |= {package, *(f"{package}.{it}" for it in re.findall(r"\b[a-z]\w*", names))}
    return frozenset([path]).union(*map(_sources, imported - {module}))


def _file_of(module: str) -> Path | None:
    stem = _PACKAGE.parent.joinpath(*module.split("."))
    return next(filter(Path.is_file, [Path(f"{stem}.py"), stem / "__init__.py"]), None)


class _Announcer(event.Listener):  # type: ignore[misc]
    """Explains the wait, once, when a kernel isn't in the cache."""

    announced = False

    def on_start(self, compilation: Any) -> None:
        ours = compilation.data["dispatcher"].py_func.__module__.startswith(_PACKAGE.name)
        if ours and not self.announced:
            self.announced = True
            logging.getLogger("tagreuse").info("Compiling for this machine; later runs skip this.")

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
