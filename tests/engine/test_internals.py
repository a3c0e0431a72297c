"""An override of a private name of numba or Faust that is renamed would just stop being called."""

import inspect

import numba
import numpy as np
import pytest
from faust.transport.consumer import ThreadDelegateConsumer
from mode.threads import ServiceThread

from streams.worker import faust_internals
from tagreuse_state.compiled import jit, linking

OUR_OWN = {"client", "in_thread", "_next_fetches", "_fetch", "_seek_and_fetch", "_message"}


def test_faust_has_all_that_we_override():
    overridden = [
        (kind, name)
        for _, kind in inspect.getmembers(faust_internals, inspect.isclass)
        if kind.__module__ == faust_internals.__name__ and "faust" in kind.__base__.__module__
        for name, member in vars(kind).items()
        if callable(member) and name not in OUR_OWN
    ]
    assert len(overridden) >= 9
    assert [(kind, name) for kind, name in overridden if not hasattr(kind.__base__, name)] == []
    assert hasattr(faust_internals.ConsumerThread, "_ensure_consumer")
    assert "self._thread =" in inspect.getsource(ThreadDelegateConsumer)
    assert "self.thread_loop =" in inspect.getsource(ServiceThread)


def test_a_kernel_is_compiled_once_for_all_integers():
    twice = jit.kernel(lambda number: 2 * number)
    assert numba.njit(lambda: twice(np.int32(1)) + twice(np.int16(2)) + twice(3))() == 12
    assert len(twice.signatures) == 1


def test_an_unexamined_entry_is_called_directly_and_tests_catch_other_types(monkeypatch):
    twice = jit.unexamined(compiled := numba.njit(lambda number: 2 * number))
    assert twice(1.5) == 3
    monkeypatch.setattr(jit, "EXAMINES_ALL", False)
    assert twice(2) == 4 and len(compiled.signatures) == 1
    monkeypatch.undo()
    with pytest.raises(AssertionError, match="other types"):
        twice(np.array([1]))


def test_a_kernel_cannot_allocate():
    allocating = jit.kernel(lambda: np.zeros(3).size)
    with pytest.raises(Exception, match="NRT"):
        numba.njit(lambda: allocating())()


def test_numba_has_all_of_its_compiler_that_we_override():
    for kind in linking._EntryLibrary, linking._KernelLibrary, linking.EntryCompiler:
        ours = {name for name in vars(kind) if not name.startswith("__")} - {"set_env", "library"}
        base = next(it for it in kind.__mro__ if it.__module__.startswith("numba"))
        assert ours - {"_abc_impl"} and [name for name in ours if not hasattr(base, name)] == []


def test_numba_loads_from_its_cache_as_we_short_cut_it():
    from numba.core.caching import Cache

    assert "self._load_overload(" in inspect.getsource(Cache.load_overload)


@pytest.mark.parametrize(
    ("module", "imported"),
    [
        ("compiled.table", "compiled/bundles.py"),
        ("engine", "memory/revision.py"),
        ("storage.archive", "storage/erasures.py"),
    ],
)
def test_the_cache_follows_modules_that_are_imported_from_their_package(module, imported):
    assert jit._PACKAGE / imported in jit._sources(f"tagreuse_state.{module}")
